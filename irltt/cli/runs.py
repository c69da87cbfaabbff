"""The commands `report` and `push` present a finished run, as a page or on the Hub."""

import argparse
from pathlib import Path

from irltt.cli.options import load_judge
from irltt.storage import check_writable


def report(args: argparse.Namespace) -> None:
    from irltt.reports.page import REPORT_FILE, write_report

    output = args.output or (args.runs[0] if len(args.runs) == 1 else Path()) / REPORT_FILE
    if args.output:
        check_writable(output)
    write_report(args.runs, output, load_judge(args, args.runs[0]))
    print(output)


def push(args: argparse.Namespace) -> None:
    from irltt.hub.card import render_card
    from irltt.hub.repository import Repository
    from irltt.model_files import require_whole

    if args.folder.is_dir():  # a wrong folder must not leave an empty repository behind
        require_whole(str(args.folder))
    render_card(args.folder, args.repository)
    repository = Repository(args.repository, None, args.private or None, args.revision, args.with_examples)
    print(repository.push(args.folder, "Upload with irltt"))
