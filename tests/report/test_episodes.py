import fdiv
from fdiv.report.monitoring.episodes import episodes_of


def checks(*days):
    """Each day is None if it is usual, "night" if it is empty as usual, or a column, its start and its score."""
    for name, day in enumerate(days):
        findings = ()
        if isinstance(day, tuple):
            column, since, score = day
            findings = (fdiv.Alarm(column, "", f"{column} at {score}", None, score, 0, 0, 0, 0, str(since)),)
        about = {"name": str(name), "rows": 9 * (day != "night"), "since": findings[0].since if findings else None}
        yield fdiv.BatchCheck(9 * len(findings), 3, 0.05, "", {}, None, (), findings=findings, **about)


def told(*days):
    return [(each.when, each.alarms, each.status, each.summary) for each in episodes_of(list(checks(*days)))]


def test_an_episode_outlasts_a_quiet_night_and_a_day_that_was_missed():
    found = told(None, ("u", 0, 4), "night", ("u", 3, 8), None, ("u", 1, 5), "night")
    assert found == [("0 to 5", 3, "ongoing", "u at 8")]


def test_other_faults_are_other_episodes():
    found = told(("u", 0, 4), ("v", 1, 5), None, ("v", 3, 6), None)
    assert found == [("0", 1, "ended", "u at 4"), ("1", 1, "ended", "v at 5"), ("3", 1, "ended", "v at 6")]
