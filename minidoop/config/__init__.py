"""Settings, under Hadoop's property names."""

from minidoop.config.configuration import Configuration, command_line_settings
from minidoop.config.errors import SettingError
from minidoop.config.sources import cluster_home

__all__ = ["Configuration", "SettingError", "cluster_home", "command_line_settings"]
