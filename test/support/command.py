"""Running `gng` as a user does, but in this process."""

from click.testing import CliRunner

from gng_perception.cli.main import gng as group


def gng(*arguments):
    """What the command prints. It must succeed."""
    result = _invoke(arguments)
    assert result.exit_code == 0, result.output
    return result.output


def incomplete(*arguments):
    """What the command prints when a part of its input is lost."""
    result = _invoke(arguments)
    assert result.exit_code == 3, result.output
    return result.output


def refusal(*arguments):
    """The one line with which the command fails."""
    result = _invoke(arguments)
    assert result.exit_code == 1, result.output
    (line,) = result.output.splitlines()
    return line


def usage_error(*arguments):
    result = _invoke(arguments)
    assert result.exit_code == 2, result.output
    return result.output.splitlines()[-1]


def _invoke(arguments):
    return CliRunner().invoke(group, [str(each) for each in arguments], catch_exceptions=False)
