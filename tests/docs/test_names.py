"""The manual names what exists, and all of it."""

import re

from premia_schemas.result_tables import TABLES
from premia_schemas.section import Section
from premia_schemas.settings import Settings
from tests.docs.pages import PAGES, ROOT, page
from tests.docs.reference import COMMANDS, reference

OPTIONS = {
    name: {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
    for name, command in COMMANDS.items()
}


def test_the_reference_pages_list_every_command_table_and_section():
    sections = [name for name, field in Settings.model_fields.items() if isinstance(field.default, Section)]
    wanted = {
        "commands": [f"`premia {name} " for name in OPTIONS],
        "tables": [f"`{name}`" for name in TABLES],
        "settings": [f"`[{name}]`" for name in sections],
    }
    assert [text for name, texts in wanted.items() for text in texts if text not in page(f"docs/{name}.md")] == []


def test_the_api_reference_says_what_the_docstrings_do():
    assert page("docs/api.md") == reference(), "Run python -m tests.docs.reference"


def test_every_command_and_option_in_the_manual_exists():
    for path, text in PAGES.items():
        code = "\n".join(re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL))
        for command, rest in re.findall(r"(?:^|`)premia ([a-z][a-z-]*)([^`\n]*)", code, re.MULTILINE):
            assert command in OPTIONS, path.name
            assert set(re.findall(r"--[a-z-]+", rest)) <= OPTIONS[command] | {"--help"}, (path.name, command)


def test_every_link_leads_to_a_file_and_heading_and_the_readme_links_every_page():
    for path, text in PAGES.items():
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
            target = (path.parent / name).resolve() if name else path
            assert target.exists(), (path.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, (path.name, name, anchor)
    assert [path.name for path in ROOT.glob("docs/*.md") if f"(docs/{path.name})" not in page("README.md")] == []
