"""The commands `report` and `push` present a finished run, as a page or on the Hub."""

import argparse
from pathlib import Path

from irltt.cli.options import load_judge, output_of
from irltt.errors import InputError
from irltt.pretrained.saved import ADAPTER, MODEL_FILE, WEIGHTS_FILE, WHOLE_MODEL, SavedWriter, files_of
from irltt.storage.outputs import Output


def report(args: argparse.Namespace) -> None:
    from irltt.reports.page import REPORT_FILE, report_page

    is_one_run = len(args.runs) == 1  # whose folder has a report of irltt's already
    output = output_of(args) or Output(
        (args.runs[0] if is_one_run else Path()) / REPORT_FILE, is_one_run or args.overwrite
    )
    page = report_page(args.runs, load_judge(args, args.runs[0]))
    with output.writing(checks_last=True) as partial:
        partial.write_text(page, encoding="utf-8")
    print(output.path)


def push(args: argparse.Namespace) -> None:
    from irltt.hub.card import render_card
    from irltt.hub.repository import Repository
    from irltt.pretrained.model_files import require_whole

    if SavedWriter.is_all_of(args.folder):
        raise InputError(f"{args.folder}: has a writer, and no model of its own; to train one, add --distil_from 1")
    if files_of(args.folder, (WEIGHTS_FILE,)) and not files_of(args.folder, (MODEL_FILE, *WHOLE_MODEL, *ADAPTER)):
        print(Repository(args.repository, None, args.private or None, args.revision).push_reward(args.folder))
        return
    if args.folder.is_dir():  # a wrong folder must not leave an empty repository behind
        require_whole(str(args.folder))
    render_card(args.folder, args.repository)
    repository = Repository(args.repository, None, args.private or None, args.revision, args.with_examples)
    print(repository.push(args.folder, "Upload with irltt"))
