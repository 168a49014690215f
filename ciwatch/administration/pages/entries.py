"""Adding, changing, moving and removing an entry, and changing a table."""

from collections.abc import Mapping
from typing import TypeVar

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from ciwatch.administration import saving
from ciwatch.administration.catalogue import EDITORS, TOPIC_OF_EDITOR
from ciwatch.administration.catalogue.telling import CHANNELS
from ciwatch.administration.editors import EntryList, Table, id_of
from ciwatch.administration.forms import SettingsForm
from ciwatch.administration.pages.frame import author_of, back, posted, saying_errors, settings_page, shown
from ciwatch.administration.reach import Remark
from ciwatch.administration.rule_preview import LogChoice, preview_of
from dashboards.kit.confirmations import confirm
from dashboards.kit.pages import Page
from dashboards.kit.scope import Scope
from ingest.config import RULES
from ingest.errors import UserError

E = TypeVar("E", EntryList, Table)


def _editor(slug: str, kind: type[E]) -> E:
    editor = EDITORS.get(slug)
    if not isinstance(editor, kind):
        raise Http404
    return editor


def save_entry(
    request: HttpRequest,
    editor: EntryList,
    form: SettingsForm,
    replacing: str | None,
    secrets: Mapping[str, str] = saving.NO_SECRETS,
) -> bool:
    """Whether it was saved. If not, the form says why."""
    if not form.is_valid():
        return False
    try:
        if objection := editor.objection(form.settings):
            raise UserError(objection)
        saving.put_entry(editor, form.values, replacing, author_of(request), secrets)
    except ValidationError as invalid:
        form.add_problems(invalid)
    except UserError as error:
        form.add_error(None, str(error))
    else:
        _tell_what_it_does(request, editor, form)
    return not form.errors


def _tell_what_it_does(request: HttpRequest, editor: EntryList, form: SettingsForm) -> None:
    (reach,) = editor.reach.remarks([form.settings]) if editor.reach else [Remark("")]
    text = " ".join(filter(None, ("Saved.", reach.text, editor.remark(form.settings))))
    if reach.is_warning:
        messages.warning(request, text)
    else:
        confirm(request, text)


def _trial_of_rule(
    request: HttpRequest, scope: Scope, editor: EntryList, form: SettingsForm, replacing: str | None
) -> dict[str, object]:
    choice = LogChoice(request.POST if "preview" in request.POST else None, request.POST.get("job") or scope.get("job"))
    preview = None
    if choice.is_valid() and form.is_valid():
        try:
            preview = preview_of(editor, form, replacing, choice.cleaned_data["job"])
        except ValidationError as invalid:
            form.add_problems(invalid)
        except UserError as error:
            choice.add_error("job", str(error))
    return {"choice": choice, "preview": preview}


@settings_page
def entry(request: HttpRequest, scope: Scope, slug: str, entry_id: str | None = None) -> Page | HttpResponse:
    editor = _editor(slug, EntryList)
    topic = TOPIC_OF_EDITOR[slug]
    with saying_errors(request):
        values = {} if entry_id is None else saving.stored_entry(editor, entry_id)
        form = SettingsForm(editor, posted(request), values)
        if form.is_bound and "preview" not in request.POST and save_entry(request, editor, form, entry_id):
            return back(request, scope, topic)

        context: dict[str, object] = {"editor": editor, "form": form}
        if editor.section is RULES:
            context |= _trial_of_rule(request, scope, editor, form, entry_id)
        title = f"{editor.title}: {'add' if entry_id is None else 'edit'}"
        return shown(scope, topic, "entry", context, title)
    return back(request, scope, topic)


@require_POST
@settings_page
def act_on_entry(request: HttpRequest, scope: Scope, slug: str, entry_id: str) -> HttpResponse:
    is_channel = slug == CHANNELS.slug  # which has a form of its own, and so is not among the editors
    editor = CHANNELS if is_channel else _editor(slug, EntryList)
    with saying_errors(request):
        if request.POST.get("action") == "up":
            saving.move_up(editor, entry_id, author_of(request))
        elif request.POST.get("action") == "remove":
            saving.remove_entry(editor, entry_id, author_of(request))
            confirm(request, "Removed. Changes keeps what it held.")
    return back(request, scope, slug if is_channel else TOPIC_OF_EDITOR[slug])


@require_POST
@settings_page
def table(request: HttpRequest, scope: Scope, slug: str) -> Page | HttpResponse:
    editor = _editor(slug, Table)
    topic = TOPIC_OF_EDITOR[slug]
    form = SettingsForm(editor, request.POST, in_file=editor.in_file())
    was = request.POST.get("was", "")

    warning = editor.warning(form.settings) if form.is_valid() else ""
    is_confirmed = request.POST.get("confirmed") == id_of(form.values)
    if form.errors or (warning and not is_confirmed):
        context = {"editor": editor, "form": form, "was": was, "warning": warning, "confirms": id_of(form.values)}
        return shown(scope, topic, "table", context, editor.title)

    with saying_errors(request):
        saving.put_table(editor, form.values, was, author_of(request))
        confirm(request, "Saved.")
    return back(request, scope, topic)
