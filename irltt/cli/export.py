"""The command `export` turns a reviewed sheet into the user's own file with the accepted texts."""

import argparse
import logging

from irltt.cli.options import open_sheet, output_of
from irltt.sheets.export import export as write_export

logger = logging.getLogger(__name__)


def export(args: argparse.Namespace) -> None:
    output = output_of(args)
    assert output is not None
    logger.info("Wrote %s. %s", output.path, write_export(open_sheet(args, purpose="as written"), output, args.ready))
