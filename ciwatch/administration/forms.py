"""The form of an editor. What it holds passes through the same validation as ciwatch.toml."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.forms import BoundField
from django.http import QueryDict
from pydantic import ValidationError

from ciwatch.administration.editors import Editor, Input, Values
from ciwatch.administration.fields import field_for

SET_IN_FILE = "Set in ciwatch.toml, which wins."


class SettingsForm(forms.Form):
    settings: Any = None  # the validated model, once the form is valid

    def __init__(
        self,
        editor: Editor,
        data: QueryDict | None = None,
        initial: Values | None = None,
        *,
        in_file: Values | None = None,
        hidden: Values | None = None,
        without: Collection[str] = (),
        auto_id: str = "",
    ) -> None:
        """What is `in_file` is shown and cannot be changed. `hidden` values are kept without being shown."""
        self.editor = editor
        self.in_file = in_file or {}
        self.hidden = hidden or {}
        self.inputs = [each for each in editor.inputs if each.name not in (*without, *self.hidden)]
        self.values: Values = {}
        super().__init__(data, auto_id=auto_id or f"{editor.slug}-%s", initial=(initial or {}) | self.in_file)

        for each in self.inputs:
            field = self.fields[each.name] = field_for(each, editor.field(each.name))
            if each.name in self.in_file:
                field.disabled = True
                field.help_text = SET_IN_FILE

    @property
    def first_fields(self) -> list[BoundField]:
        folded = {each.name for each in self.inputs if each.is_folded}
        return [field for field in self if field.name not in folded]

    @property
    def folded_fields(self) -> list[BoundField]:
        return [self[each.name] for each in self.inputs if each.is_folded]

    @property
    def is_unfolded(self) -> bool:
        return any(field.errors or field.name in self.initial for field in self.folded_fields)

    @property
    def is_read_only(self) -> bool:
        return all(field.disabled for field in self.fields.values())

    def clean(self) -> None:
        if self.errors:
            return
        self.values = dict(self.hidden)
        for each in self.inputs:
            if each.name not in self.in_file and self._says_something(each):
                self.values[each.name] = self.cleaned_data[each.name]
        try:
            self.settings = self.editor.validate(self.values)
        except ValidationError as invalid:
            self.add_problems(invalid)

    def _says_something(self, shown: Input) -> bool:
        value = self.cleaned_data[shown.name]
        if value is None or value in ("", []):
            return False
        as_model_has_it = tuple(value) if isinstance(value, list) else value
        return shown.is_always_kept or as_model_has_it != self.editor.field(shown.name).default

    def add_problems(self, invalid: ValidationError) -> None:
        for problem in invalid.errors():
            name = next((str(part) for part in problem["loc"] if part in self.fields), None)
            text = problem["msg"].removeprefix("Value error, ").replace("Input should", "It must")
            self.add_error(name, f"{text[:1].upper()}{text[1:]}.")
