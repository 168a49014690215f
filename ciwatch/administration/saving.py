"""Storing a change to the settings, and recording who made it. Workers notice it within seconds."""

from collections.abc import Mapping
from types import MappingProxyType

from ciwatch.administration import wording
from ciwatch.administration.editors import EntryList, Table, Values, id_of
from ciwatch.models import SettingChange
from ingest import mending, stored_settings
from ingest.errors import UserError
from ingest.models import StoredSettings

MAX_ENTRIES = 500  # in one list
NO_SECRETS: Mapping[str, str] = MappingProxyType({})


class ChangedMeanwhile(UserError):
    def __init__(self) -> None:
        super().__init__("That was changed or removed while this page was open, so nothing was saved; look again.")


def stored_entry(editor: EntryList, entry_id: str) -> Values:
    entries = editor.in_browser()
    return entries[_place(entries, entry_id)]


def check_unchanged(was: str, entry_id: str | None) -> None:
    """For a form that shows whichever entry applies to a thing, which may have been none."""
    if was != (entry_id or ""):
        raise ChangedMeanwhile


def _place(entries: list[Values], entry_id: str) -> int:
    for place, entry in enumerate(entries):
        if id_of(entry) == entry_id:
            return place
    raise ChangedMeanwhile


def _name(editor: EntryList, entry: Values) -> str:
    return f"the {editor.noun} {wording.title_of(editor, entry)}"


def put_entry(
    editor: EntryList, entry: Values, replacing: str | None, author: str, secrets: Mapping[str, str] = NO_SECRETS
) -> None:
    """Raises pydantic's ValidationError if the section is not valid with it."""
    with stored_settings.changing() as row:
        entries = editor.whole_list(row.sections)
        if entry in entries and id_of(entry) != replacing:
            raise UserError("The same entry is there already.")

        if replacing is None:
            if len(entries) >= MAX_ENTRIES:
                raise UserError(f"This list may have {MAX_ENTRIES} entries; join some with wildcards.")
            entries = editor.with_new(entries, entry)
            SettingChange.record(author, f"Added {_name(editor, entry)}", wording.described(editor, entry))
        else:
            place = _place(entries, replacing)
            details = wording.differences(editor, entries[place], entry)
            if secrets:
                details.append("Its address or secret was replaced")
            if details:
                SettingChange.record(author, f"Changed {_name(editor, entries[place])}", details)
            entries[place] = entry

        editor.replace_list(row.sections, entries)
        editor.section.validate(row.sections[editor.section.name])
        _put_secrets(row, secrets)
    if secrets:
        mending.notice_start()


def remove_entry(editor: EntryList, entry_id: str, author: str) -> None:
    """Without validation, so that one which a later release refuses can go."""
    with stored_settings.changing() as row:
        entries = editor.whole_list(row.sections)
        entry = entries.pop(_place(entries, entry_id))
        editor.replace_list(row.sections, entries)
        _put_secrets(row, {value: "" for name, value in entry.items() if name.endswith("_env")})
        SettingChange.record(author, f"Removed {_name(editor, entry)}", wording.described(editor, entry))


def move_up(editor: EntryList, entry_id: str, author: str) -> None:
    with stored_settings.changing() as row:
        entries = editor.whole_list(row.sections)
        place = _place(entries, entry_id)
        above = [index for index in range(place) if editor.holds(entries[index])]
        if above:
            entry = entries.pop(place)
            entries.insert(above[-1], entry)
            editor.replace_list(row.sections, entries)
            SettingChange.record(author, f"Moved {_name(editor, entry)} up")


def put_table(editor: Table, values: Values, replacing: str, author: str) -> None:
    with stored_settings.changing() as row:
        before = editor.values_in(row.sections)
        if id_of(before) != replacing:
            raise ChangedMeanwhile
        # The form cannot speak of what the file sets, and that returns if the file falls silent.
        values = values | {name: before[name] for name in editor.in_file() if name in before}
        editor.replace_values(row.sections, values)
        if details := wording.differences(editor, before, values):
            SettingChange.record(author, f"Changed: {editor.title}", details)


def put_secret(name: str, secret: str, change: str, author: str) -> None:
    """An empty one is removed. What failed with the former is tried again at once."""
    with stored_settings.changing() as row:
        _put_secrets(row, {name: secret})
        SettingChange.record(author, change)
    mending.notice_start()


def _put_secrets(row: StoredSettings, secrets: Mapping[str, str]) -> None:
    for name, secret in secrets.items():
        if secret:
            row.secrets[name] = stored_settings.encrypted(secret)
        else:
            row.secrets.pop(name, None)
