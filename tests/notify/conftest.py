from tests.rules.conftest import home

__all__ = ["home"]
