"""How settings are refused."""


class SettingError(ValueError):
    """A setting, or a file of settings, that cannot be used."""
