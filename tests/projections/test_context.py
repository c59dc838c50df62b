"""Who gets room in a context, and what an entry says."""

import pytest


def titles(packed):
    return [item["title"] for item in packed["items"]]


@pytest.fixture
def decks(knowl):
    """Each of its six constraints takes 17 tokens, and each of its four matches 15."""
    for n in range(6):
        knowl.store(f"Deck {n}", f"Deck {n} takes 64 cars.", category="constraint")
    for n in range(4):
        knowl.store(f"Refund {n}", "It takes five days.")
    return lambda budget, text="refund": knowl.json("context", "--token-budget", budget, "--query", text)


def kinds(packed):
    return "".join(title[0] for title in titles(packed))


def test_the_best_match_gets_room_before_constraints_that_do_not_match(decks):
    assert titles(decks(16, "refund 2")) == ["Refund 2"]
    packed = decks(55)
    assert (kinds(packed), packed["omittedConstraints"], packed["omitted"]) == ("DDR", 4, 7)


def test_only_the_best_match_can_cost_constraints_that_would_all_fit(decks):
    assert kinds(decks(6 * 17 + 15)) == "DDDDDDR"


def test_close_matches_get_half_of_a_budget_that_cannot_hold_the_constraints(decks):
    packed = decks(100)
    assert (kinds(packed), packed["tokens"] <= 100) == ("DDDRRR", True)


def test_a_best_match_too_long_to_fit_leaves_its_room_to_the_next(knowl, decks):
    knowl.store("Refund refund", "Refund. " * 300)
    assert kinds(decks(35)) == "DR"


def test_an_entry_says_that_its_item_is_in_conflict(knowl, machine):
    item = knowl.store("Fare", "Base.")
    peer = machine("peer", init=False)
    peer.run("clone", knowl.root, ".")
    peer.run("update", item, "--content", "Theirs.")
    knowl.run("update", item, "--content", "Mine.")
    knowl.run("pull", peer.root)
    assert knowl.run("context", "--token-budget", 99).out.startswith("- [fact, in conflict: content] Fare")
