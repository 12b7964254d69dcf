"""YAML to a frozen Config, with the file and line of every mistake."""

from evalreport.config.editors import json_schema
from evalreport.config.loading import load_config
from evalreport.config.schema import Config

__all__ = ["Config", "json_schema", "load_config"]
