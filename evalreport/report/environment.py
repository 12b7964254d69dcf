"""Where templates come from, and what they may call."""

import base64
import mimetypes
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2
import yaml
from jinja2.bccache import Bucket
from markupsafe import Markup
from pydantic_core import to_json

from evalreport.common.cache import cache_folder
from evalreport.common.phrases import capital, counted, readable
from evalreport.gates import outcome
from evalreport.report import formats
from evalreport.report.findings.story import all_clear
from evalreport.report.gates import gate_figures, gate_groups
from evalreport.report.view import model_looks
from evalreport.results.digits import format_p, format_value

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the templates inside the package, and a checkout beside it.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Saves compiling the templates in each process, where the cache folder can be written to."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().load_bytecode(bucket)


@cache
def environment(templates: Path | None = None) -> jinja2.Environment:
    """The user's folder is searched first. The originals stay in reach under `evalreport/`."""
    ours = jinja2.FileSystemLoader(TEMPLATES)
    folders = [TEMPLATES] if templates is None else [templates, TEMPLATES]
    jinja = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.FileSystemLoader(folders), jinja2.PrefixLoader({"evalreport": ours})]),
        bytecode_cache=_CompiledTemplates(str(cache_folder() / f"templates-{jinja2.__version__}")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.policies.update({"json.dumps_function": _strict_json, "json.dumps_kwargs": {}})
    jinja.filters.update(
        value=formats.value,
        gap=formats.gap,
        interval=formats.interval,
        value_like=formats.value_like,
        number=format_value,
        rows=formats.count,
        percent=formats.percent,
        plural=counted,
        readable=readable,
        ranges=formats.readable_slice,
        capital=capital,
        metric_title=lambda name, view: view.results.metric_title(name),
        prose=formats.prose,
        p=format_p,
        yaml=partial(yaml.safe_dump, sort_keys=False, allow_unicode=True, default_flow_style=None),
    )
    jinja.globals.update(
        verbatim=lambda name: Markup(_find(folders, name).read_text(encoding="utf-8")),
        data_url=lambda name: _data_url(_find(folders, name)),
        ruler_across=formats.Ruler.across,
        model_looks=model_looks,
        outcome=outcome,
        all_clear=all_clear,
        gate_groups=gate_groups,
        gate_figures=gate_figures,
    )
    return jinja


def _strict_json(value: Any) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def _find(folders: list[Path], name: str) -> Path:
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise jinja2.TemplateNotFound(name)


def _data_url(file: Path) -> str:
    return f"data:{mimetypes.guess_type(file)[0]};base64,{base64.b64encode(file.read_bytes()).decode()}"
