"""One piece of work, timed both through the command line and from Python."""

from benchmarks.measuring import command, peak_gigabytes, timed
from benchmarks.printing import markdown


class Task:
    """A call in Python, and the commands that do the same, if any can."""

    def __init__(self, call, *commands):
        self.call, self.commands = call, commands


def from_the_command_line(tasks):
    """Each one's seconds and peak gigabytes."""
    runs = {name: [command(*words) for words in task.commands] for name, task in tasks.items() if task.commands}
    return {name: (sum(run[0] for run in made), max(run[1] for run in made)) for name, made in runs.items()}


def from_python(tasks):
    """The same in one session, as in a notebook. A peak includes what earlier tasks left behind."""
    seconds, peaks = {}, {}
    for name, task in tasks.items():
        peak_gigabytes()
        with timed(seconds, name):
            task.call()
        peaks[name] = peak_gigabytes()
    return {name: (seconds[name], peaks[name]) for name in tasks}


def print_columns(title, columns):
    """`columns` holds each interface's figures, by task: seconds, and the peak if it is known."""

    def cell(figures):
        return ", ".join(f"{figure:.1f} {unit}" for figure, unit in zip(figures, ("s", "GB"), strict=False))

    tasks = dict.fromkeys(task for column in columns.values() for task in column)
    markdown(
        [title, *columns], [[task, *(cell(column.get(task, ())) for column in columns.values())] for task in tasks]
    )
