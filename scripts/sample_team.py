"""A month in the memory of a made-up team, for the viewer's picture and its browser tests."""

import random
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from knowlvcs import Memory
from knowlvcs.app import items, projects
from knowlvcs.app.exchange import sync
from knowlvcs.app.past import snapshots
from knowlvcs.app.settings import set_setting
from knowlvcs.app.terms import PRIVATE_HISTORY, Host, Project

EXPORT = Path(__file__).parent.parent / "tests/data/knowl-exports/rich-v3.jsonl"
PRICE = '''"""What a crossing costs."""

CHILD_SHARE = 50


def fare_in_cents(route, passengers, vehicle=None):
    total = sum(route.base * share(one) // 100 for one in passengers)
    if vehicle:
        total += route.per_metre * vehicle.metres
    return round_to(total, 5)
'''
GATES = """OPENS_BEFORE = timedelta(minutes=30)


def is_open(sailing, now):
    return sailing.leaves - OPENS_BEFORE <= now < sailing.leaves
"""
CODE = {
    "src/fares/price.py": PRICE,
    "src/gates/schedule.py": GATES,
    **dict.fromkeys(("src/api/access.py", "src/gates/clock.py", "src/kiosk/barcode.py"), "pass\n"),
    **dict.fromkeys(
        ("src/ledger/settle.py", "src/jobs/queue.py", "tests/test_fares.py", "docs/票价.md"), "pass\n"
    ),
}
MONEY = """Every amount is a whole number of **cents**, from the tariff to the ledger. Round once, at the end of
`fare_in_cents`, to the nearest five.

## What this means for new code

- Never use `float` or `Decimal` for money.
- Shares are whole percentages, applied *before* the sum.

| Passenger | Share |
|---|--:|
| Adult | 100 |
| Child | 50 |
"""
# Each is a category, a title, a text and a path.
NOTES = [
    ("fact", "Card payments time out after 20 seconds", "Retry with the same order id, or it charges twice.", "src/kiosk"),
    ("constraint", "Migrations run beside the old release", "Add a column now, and fill it next time.", "src/ledger"),
    ("fact", "Timetables are in harbour time", "The feed has no zone. Convert at the edge, and store UTC.", "src/gates"),
    ("architecture", "The ledger only appends", "A refund is a new row that points at the sale.", "src/ledger"),
    ("state", "Cabin booking is in trial", "It is on for staff accounts on the northern route.", "src/api"),
    ("fact", "Fare tests need a frozen clock", "Holiday tariffs make them fail in December otherwise.", "tests"),
    ("decision", "Sell standby tickets at the gate only", "Online, people went to the wrong pier.", "src/gates"),
    ("goal", "Board a full deck in twelve minutes", "It takes nineteen today, mostly at the scanner.", "src/gates"),
    ("constraint", "No passenger names in logs", "Log the booking id, and look the name up.", "src/api"),
    ("fact", "Workers must acknowledge within a minute", "After that NATS hands the job to another worker.", "src/jobs"),
]  # fmt: skip
TAGS = ("payments", "boarding", "api", "operations", "testing", "database", "kiosk", "release")


class Team:
    """Two machines that sync through a third store. `root` is the one to look at."""

    def __init__(self, folder):
        self.root, self.other, self.hub = (Path(folder, name) for name in ("ferry-api", "laptop", "hub"))
        self.time = datetime.now(UTC) - timedelta(days=30)
        for name, text in CODE.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        author = ("-c", "user.name=Mara", "-c", "user.email=team@example.com")
        for words in (("init", "-qb", "main"), ("add", "."), (*author, "commit", "-qm", "The ferry API")):
            subprocess.run(["git", *words], cwd=self.root, check=True)
        for root in (self.root, self.other, self.hub):
            root.mkdir(exist_ok=True)
            projects.init(root, here=True)
        for root in (self.root, self.other):
            with Project.open(root) as project:
                set_setting(project, "user.machine", [root.name])
                sync.add_remote(project, "origin", str(self.hub))

    def ago(self, **span):
        self.time = datetime.now(UTC) - timedelta(**span)

    @contextmanager
    def as_(self, author, client=None, session=None, *, root=None, branch=None):
        def clock():
            self.time += timedelta(seconds=20)
            return self.time

        host = Host(clock, client=client, session=session, branch=branch)
        with Project.open(root or self.root, host) as project:
            set_setting(project, "user.name", [author])
            yield project

    def sync(self, *roots):
        for root in roots:
            with self.as_("Mara", root=root) as project:
                sync.sync(project, sync.choose(project, None))


def store(project, category, title, content, path=None, *, more=None, **options):
    given = {"category": category, "title": title, "content": content, "affectedPaths": path and [path]}
    return items.store(project, given | (more or {}), **options).item.id


def _routine(team):
    chance, written = random.Random(3), []
    for day in range(29, 1, -1):
        team.ago(days=day, hours=2)
        for _ in range(chance.randrange(2 if day % 7 in (2, 3) else 3, 3 if day % 7 in (2, 3) else 8) - 1):
            client = chance.choice(("claude-code", "claude-code", "codex", None))
            author = chance.choice(("Mara", "Mara", "Jonas", "Jonas", "Priya", "Tomás"))
            with team.as_(author, client, client and f"{chance.getrandbits(48):012x}") as project:
                if len(written) < len(NOTES):
                    written.append(store(project, *NOTES[len(written)], more={"tags": [chance.choice(TAGS)]}))
                else:
                    items.update(project, chance.choice(written), {"tags": chance.sample(TAGS, 2)})


def _on_a_branch(team):
    subprocess.run(["git", "branch", "cabin-booking"], cwd=team.root, check=True)
    team.ago(hours=2)
    with team.as_("Tomás", "claude-code", "a90c44d17be2", branch="cabin-booking") as project:
        store(project, "decision", "Hold a cabin for ten minutes", "It is freed if nobody pays.", "src/api")
        store(project, "fact", "Cabins are priced by the crossing", "Passengers add nothing.", "src/fares")


def _proposals(team):
    team.ago(minutes=12)
    with team.as_("Mara", "claude-code", "5b0e7d92c318") as project:
        set_setting(project, "review.agents", ["on"])
        project.proposes = True
        text = "Jobs go through NATS JetStream, with one stream for each route. A job is tried three times."
        items.update(project, team.queue, {"content": text})
        store(
            project,
            "fact",
            "The kiosk prints before the card clears",
            "Void the ticket if it fails.",
            "src/kiosk",
        )


def build(folder):
    """Returns the team, with the ids of some items as its attributes."""
    team = Team(folder)
    with team.as_("Mara"), Memory(team.root, host=Host(lambda: team.time)) as memory:
        memory.import_file(EXPORT)
    with team.as_("Mara") as project:
        snapshots.create(project, "before-the-agents")
        polling = store(project, "decision", "Queue jobs in Postgres", "Jobs are rows that workers poll.")
    _routine(team)
    team.ago(days=1, hours=5)
    with team.as_("Mara") as project:
        more = {"reasoning": "Floats lost a cent on one booking in forty.", "tags": ["payments", "pinned"]}
        cite = ["src/fares/price.py:6-10"]
        team.money = store(
            project, "constraint", "Keep fares in whole cents", MONEY, "src/fares", more=more, cite=cite
        )
        store(
            project, "fact", "My test card is in the top drawer", "It ends in 4242.", history=PRIVATE_HISTORY
        )
        items.forget(project, "06de", "Bicycles pay a fare now.")
    with team.as_("Jonas", "codex", "7c41e09ab2d3") as project:
        items.update(project, "f160", {}, citing=items.Citing(["src/gates/schedule.py:1-5"]))
    team.sync(team.root, team.other)
    team.ago(hours=7)
    with team.as_("Priya", root=team.other) as project:
        text = "Jobs go through NATS JetStream, with one stream for each pier."
        more = {
            "reasoning": "Polling slowed the database on holiday weekends.",
            "alternatives": ["Redis streams"],
        }
        team.queue = store(
            project, "decision", "Queue jobs in NATS", text, "src/jobs", more=more, supersedes=polling
        )
        items.update(
            project,
            "7fd9",
            {"content": "Refunds close three hours ahead of departure, or one for season tickets."},
        )
    team.ago(hours=4)
    with team.as_("Mara", "claude-code", "e5b8107f66c9") as project:
        items.update(project, "7fd9", {"content": "Refunds close ninety minutes ahead of departure."})
        items.update(
            project, team.money, {"content": MONEY.replace("the nearest five", "the nearest five cents")}
        )
    team.sync(team.other, team.root)
    _on_a_branch(team)
    team.ago(minutes=40)
    with team.as_("Jonas", "codex", "19d2c6f0a874") as project:
        store(
            project,
            "constraint",
            "Vehicle deck limit in winter",
            "A sailing never carries more than 58 cars.",
        )
        store(
            project,
            "fact",
            "The scanner reads a torn ticket twice",
            "Drop a repeat within two seconds.",
            "src/kiosk",
        )
    _proposals(team)
    (team.root / "src/gates/schedule.py").write_text(GATES.replace("30", "45"))
    return team
