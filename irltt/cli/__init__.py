"""The `irltt` command. Each subcommand imports what it needs, so that help, `check` and `data` start without torch."""

import logging
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

from irltt.cli.arguments import make_parser
from irltt.errors import InputError
from irltt.storage.files import is_out_of_room

_LOST = (
    "another process of this run has stopped or cannot be reached, and its own output may say why; "
    "run the same command again on every machine, to go on from what was saved"
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser()
    args, left_over = parser.parse_known_args(argv)
    if left_over and args.command != "train:train":
        parser.error(f"unrecognized arguments: {' '.join(left_over)}")
    args.overrides = left_over
    logging.basicConfig(format="%(message)s")
    logging.getLogger("irltt").setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        return resolve_name(f"irltt.cli.{args.command}")(args) or 0
    except (InputError, FloatingPointError) as error:
        print(f"irltt: {' '.join(str(error).splitlines())}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if _is_a_lost_process(error):
            print(f"irltt: {_LOST}", file=sys.stderr)
            return 1
        if not is_out_of_room(error):
            raise
        print("irltt: there is no room to write on the disk; free some, and run this again to go on", file=sys.stderr)
        return 2


def _is_a_lost_process(error: Exception) -> bool:
    """Gloo raises a plain `RuntimeError`, which only its source file in the message tells from others."""
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in ("gloo/transport", "ncclRemoteError"))
