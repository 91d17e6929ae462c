from importlib.metadata import version

from packaging.version import Version


def is_before(package, release):
    return Version(version(package)) < Version(release)
