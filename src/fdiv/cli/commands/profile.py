"""fdiv profile"""

from pathlib import Path
from typing import Any

import click

from fdiv.cli import options, outputs, terminal


@click.command("profile", short_help="Save a table's counts, to compare with later.")
@click.argument("data", type=options.FILE)
@outputs.option("-o", "--output", suffixes=None, required=True, help="Write the profile here, such as train.fdiv.")
@click.option(
    "--like",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Use this profile's bins.",
)
@click.option(
    "--keep-rows",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Keep N random rows too, for the models. The file is then not safe to share.",
)
@options.dependence
@options.overruling
@options.weights
@options.jobs
@options.scheduler
@options.selection
@options.reading
@options.common
def profile_command(data: Path, output: Path, like: Path | None, as_json: bool, **given: Any) -> None:
    """Count a table of any size, and save the counts. They stand in for it in fdiv compare and fdiv monitor.

    The file holds no row, no identifier, and no text that was seen fewer than five times.
    """
    options.check_roles(given)
    outputs.check({"--output": output}, [data])

    from fdiv import Profile, profile
    from fdiv.io import connect, open_table
    from fdiv.report import describe_profile

    if output.is_file() and output.stat().st_size and not Profile.is_saved(output):
        raise click.UsageError(f"--output {output} exists, and is not a profile. Choose another name, or remove it.")
    with terminal.working(), connect(given["scheduler"]):
        lender = Profile.load(like) if like else None
        table = open_table(data, options.chosen_reading(given, aside=lender.roles if lender else ()))
        found = profile(
            table,
            like=lender,
            rng=given["seed"],
            n_jobs=given["jobs"],
            **{key: given[key] for key in ("keep_rows", "weights", "keep")},
            **options.chosen_roles(given, table),
        )
        found.save(output)
    terminal.show(describe_profile(found), as_json, output)
