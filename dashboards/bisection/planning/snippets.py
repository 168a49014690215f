"""What to add to a workflow or to the settings."""

import json

OR_DISPATCHED = "if: github.event_name == 'workflow_dispatch' || (THE PRESENT CONDITION)"
UNLESS_TRIED = "# On the job or step that publishes:\nif: github.event_name != 'workflow_dispatch'"
OWN_GROUP = "concurrency:\n  group: ${{ github.workflow }}-${{ inputs.commit || github.ref }}"


def checkout(input_name: str) -> str:
    return f"- uses: actions/checkout@v4\n  with:\n    ref: ${{{{ inputs.{input_name} }}}}"


def by_input(workflow: str, input_name: str = "commit") -> str:
    trigger = f"on:\n  workflow_dispatch:\n    inputs:\n      {input_name}:\n        required: false"
    settings = f"{_entry(workflow)}\ninput = {_quoted(input_name)}"
    return f"# In the workflow:\n{trigger}\n\n# In each of its jobs:\n{checkout(input_name)}\n\n{settings}"


def fixed_input(workflow: str, name: str) -> str:
    return f'{_entry(workflow)}\ninputs = {{ {_quoted(name)} = "VALUE" }}'


def _entry(workflow: str) -> str:
    return f"# In ciwatch.toml:\n[[bisect]]\nworkflows = {_quoted(workflow)}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
