"""A form's field for a field of the settings, chosen by its type. The settings' own model then judges the value."""

from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from django import forms
from django.core.validators import MaxValueValidator
from pydantic.fields import FieldInfo

from ciwatch.administration.editors import Input
from ciwatch.administration.wording import in_words
from ingest.parsers.redact import redact_text

MAX_TEXT = 1000
MAX_LIST = 20_000  # characters
MAX_WHOLE_NUMBER = 10**9
_LANGUAGES = {"en": "English", "zh": "中文"}
_SEPARATORS = str.maketrans(dict.fromkeys(",;，；、。 \t\xa0\u3000", "\n"))


class Lines(forms.CharField):
    """A list, with one item on each line."""

    def __init__(self, splits_at_commas: bool, **options: Any) -> None:
        super().__init__(max_length=MAX_LIST, widget=forms.Textarea({"rows": 2, "spellcheck": "false"}), **options)
        self.splits_at_commas = splits_at_commas

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        text = super().clean(value)
        if self.splits_at_commas:
            text = text.translate(_SEPARATORS)
        items = list(dict.fromkeys(filter(None, map(str.strip, text.splitlines()))))
        self.validate(items)
        return items


class Number(forms.FloatField):
    def prepare_value(self, value: Any) -> Any:
        return in_words(value) if isinstance(value, float) else value


class Secret(forms.CharField):
    """What is typed is never sent back, not even with an error."""

    def __init__(self, **options: Any) -> None:
        widget = forms.PasswordInput({"autocomplete": "new-password", "spellcheck": "false"})
        super().__init__(max_length=2 * MAX_TEXT, widget=widget, **options)


def check_is_no_secret(text: str) -> None:
    """For a name, which viewers read and the record of changes keeps for good."""
    if "://" in text or redact_text(text) != text:
        raise forms.ValidationError("That looks like an address or a secret, which others would see; give a name.")


def _bare(annotation: Any) -> Any:
    """Without its validators, and without None."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return _bare(next(each for each in get_args(annotation) if each is not NoneType))
    return annotation


def _choices(kind: Any) -> list[tuple[str, str]]:
    if get_origin(kind) is Literal:
        return [(value, _LANGUAGES.get(value) or value.capitalize()) for value in get_args(kind)]
    if isinstance(kind, type) and issubclass(kind, Enum):
        return [(member.value, getattr(member, "label", member.value)) for member in kind]
    return []


def field_for(shown: Input, info: FieldInfo) -> forms.Field:
    field = _field_of_its_kind(shown, info)
    field.label = shown.label
    field.help_text = shown.help
    if isinstance(field, forms.CharField | forms.IntegerField):
        field.widget.attrs["placeholder"] = _placeholder(shown, info)
    return field


def _placeholder(shown: Input, info: FieldInfo) -> str:
    """What holds if it is left empty, or else an example."""
    if info.default == ("*",):
        return "All"
    if info.is_required() or info.default in (None, "", ()):
        return f"For example: {shown.example}" if shown.example else ""
    return f"Default: {in_words(info.default)}"


def _field_of_its_kind(shown: Input, info: FieldInfo) -> forms.Field:
    kind = _bare(info.annotation)
    required = info.is_required()
    if get_origin(kind) is tuple:
        if choices := _choices(_bare(get_args(kind)[0])):
            return forms.MultipleChoiceField(
                choices=choices,
                initial=list(info.default),
                widget=forms.CheckboxSelectMultiple,
                error_messages={"required": "Choose one or more."},
            )
        return Lines(shown.splits_at_commas, required=required)

    if choices := _choices(kind):
        if required or info.default is None:
            return forms.ChoiceField(choices=[("", "Choose…" if required else "Not set"), *choices], required=required)
        return forms.ChoiceField(choices=choices, initial=info.default, required=False)
    if kind is bool and info.default is None:
        options = [("unknown", "Not set"), ("true", "Yes"), ("false", "No")]
        field = forms.NullBooleanField()
        field.widget.choices = options
        return field
    if kind is bool:
        return forms.BooleanField(required=False, initial=info.default)
    if kind is int:
        return forms.IntegerField(required=required, validators=[MaxValueValidator(MAX_WHOLE_NUMBER)])
    if kind is float:
        return Number(required=required)

    widget = forms.TextInput({"class": "exact", "spellcheck": "false"}) if shown.is_exact else None
    return forms.CharField(required=required, max_length=MAX_TEXT, strip=not shown.is_exact, widget=widget)
