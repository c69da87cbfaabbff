"""Read a data set on the Hub."""

import re
from pathlib import Path
from typing import Any

from irltt.errors import InputError, reading
from irltt.tables.io.formats.items import ReadOptions, Records, numbered

_NAME = re.compile(r"(?P<name>\w[\w.-]*/[\w-]+(?:\.\d[\w-]*)*)(?::(?P<config>[\w.-]+))?(?:@(?P<split>[\w.]+))?")
_PARQUET = "refs/convert/parquet"  # the Hub's own copy of a data set, with a folder for each configuration
_REVISION = "--data-revision (revision)"


def is_hub_name(name: str) -> bool:
    """Tell whether `name` has the form `owner/name[:config][@split]` and no local folder is named `owner`."""
    return bool(_NAME.fullmatch(name)) and not Path(name).parent.exists()


def read_hub(source: str, options: ReadOptions) -> Records:
    """Read the split that `source` names, or else the only one."""
    parts: Any = _NAME.fullmatch(source)
    with reading(source, "a local file, nor as a data set on the Hub"):
        splits = _load(parts["name"], parts["config"], options.revision)
    first = next(iter(splits))
    if (split := parts["split"] or (len(splits) == 1 and first)) not in splits:
        raise InputError(f"{source}: has the splits {', '.join(splits)}; name one, as in {parts['name']}@{first}")
    return Records(lambda: numbered(splits[split], f"{source}, "))


def _load(name: str, config: str | None, revision: str | None) -> Any:
    """After a failed request `datasets` reports an absent file, or takes whichever revision it has cached."""
    import datasets
    from datasets.exceptions import DataFilesNotFoundError
    from datasets.packaged_modules.cache.cache import Cache

    if datasets.config.HF_HUB_OFFLINE:
        if revision:
            raise InputError(f"{name}: a revision cannot be looked up offline; drop {_REVISION} or HF_HUB_OFFLINE")
        return datasets.load_dataset(name, config)
    commit, files = _look_up(name, revision)
    if f"{name.partition('/')[2]}.py" in files:
        cure = f"try the Hub's copy of it with {_REVISION} {_PARQUET}, or download its files and name one"
        raise InputError(f"{name}: is a script, which `datasets` does not run; {cure}")
    which = {"data_dir": _folder(name, config, files)} if revision == _PARQUET else {"name": config}
    try:
        builder = datasets.load_dataset_builder(name, revision=commit, **which)
    except DataFilesNotFoundError:
        raise
    except FileNotFoundError as error:  # the data set is there, so this is how a failed download is reported
        raise _failed(name, "a file could not be fetched") from error
    if isinstance(builder, Cache):
        raise _failed(name, "a file could not be fetched")
    builder.download_and_prepare()
    return builder.as_dataset()


def _look_up(name: str, revision: str | None) -> tuple[str | None, list[str]]:
    """Return the commit that `revision` stands for, and its files."""
    from huggingface_hub import dataset_info
    from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError

    try:
        info = dataset_info(name, revision=revision)
    except RevisionNotFoundError as error:
        raise InputError(f"{name}: has no revision {revision!r}; check {_REVISION}") from error
    except RepositoryNotFoundError as error:
        cure = "check the name, and log in if it is private or gated"
        raise InputError(
            f"{name}: is neither a local file nor a data set that you can see on the Hub; {cure}"
        ) from error
    except Exception as error:  # the Hub's client lets the errors of its HTTP library through
        raise _failed(name, str(error).strip().partition("\n")[0]) from error
    return info.sha, [file.rfilename for file in info.siblings or []]


def _folder(name: str, config: str | None, files: list[str]) -> str:
    folders = sorted({file.partition("/")[0] for file in files if file.endswith(".parquet")})
    if config is None and len(folders) == 1:
        return folders[0]
    if config not in folders:
        raise InputError(f"{name}: has the configurations {', '.join(folders)}; name one, as in {name}:CONFIG")
    return config


def _failed(name: str, reason: str) -> InputError:
    cure = "try again, or set HF_HUB_OFFLINE=1 to use a copy in the cache"
    return InputError(f"{name}: is no local file, and the request to the Hub failed ({reason:.200}); {cure}")
