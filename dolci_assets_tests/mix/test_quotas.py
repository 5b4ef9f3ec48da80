from collections import Counter
from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dolci_assets.config.release import ReleaseConfig
from dolci_assets.mix import selection
from dolci_assets.mix.max_flow import assign_shared_prompts
from dolci_assets.mix.quotas import apportion_rows, compute_quotas
from dolci_assets_tests.support.project_builder import make_pair, make_pairs, make_random_text

SHARE = st.integers(1, 1000).map(lambda thousandths: thousandths / 1000)


@given(st.integers(0, 10**7), st.dictionaries(st.text(max_size=3), SHARE, min_size=1))
def test_apportion_rows_is_exact_and_independent_of_order(total, shares):
    counts = apportion_rows(total, shares)
    whole = sum(Fraction(str(share)) for share in shares.values())
    assert sum(counts.values()) == total
    assert all(
        abs(counts[name] - total * Fraction(str(shares[name])) / whole) < 1 for name in shares
    )
    assert counts == apportion_rows(total, dict(reversed(shares.items())))


@given(st.integers(1, 5000), st.lists(SHARE, min_size=1, max_size=4), SHARE, st.integers(0, 99))
def test_compute_quotas_sums_to_size_and_validation_fraction(size, weights, german, percent):
    component = {
        "sources": "a",
        "languages": {"de": german, "fr": 0.3},
        "domains": ["math", "chat"],
    }
    mix = {str(number): component | {"weight": weight} for number, weight in enumerate(weights)}
    quotas = compute_quotas(ReleaseConfig(kind="dpo", size=size, mix=mix), percent / 100)
    assert sum(quota.rows for quota in quotas) == size
    assert abs(sum(quota.validation_rows for quota in quotas) - size * percent / 100) <= 0.5
    assert all(quota.validation_rows <= quota.rows for quota in quotas)


def test_apportion_rows_gives_extra_row_to_largest_remainder():
    assert apportion_rows(10, {"a": 0.14, "b": 0.27, "c": 0.59}) == {"a": 1, "b": 3, "c": 6}


def by_source(project):
    return Counter(row["source_id"] for row in project.read_rows())


def thirds(project, supply, **settings):
    for name, count in zip("abc", supply, strict=True):
        project.add_source(name, make_pairs(name, count))
    return project.add_release(
        {name: {"weight": 1, "sources": [name]} for name in "abc"}, size=100, **settings
    )


def test_mix_fills_size_exactly_with_equal_weights(project):
    assert by_source(thirds(project, [50, 50, 50]).build()) == {"a": 34, "b": 33, "c": 33}
    assert project.query_warehouse("SELECT status, count(*) FROM ledger GROUP BY 1 ORDER BY 1") == [
        ("released", 100),
        ("unused", 50),
    ]


def test_quota_shortfall_blocks_and_names_dropping_stages(project):
    thirds(project, [90, 90, 0])
    project.add_source(
        "c",
        make_pairs("c", 10)
        + make_pairs("c", 2)
        + make_pairs("tied", 30, chosen_score=1, rejected_score=1),
    )
    assert project.build().get_gates_with_status("blocked") == {"quotas"}
    assert list(project.gate_results["quotas"].examples) == [
        "component 'c' lacks 23 of its 33 rows. Of its sources' records: "
        "30 dropped by filter (tie), 10 selected, 2 dropped by dedupe (duplicate)"
    ]
    assert not project.get_release_directory().exists()
    assert project.query_warehouse(
        "SELECT count(*), count_if(status = 'released') FROM ledger"
    ) == [(222, 0)]


def test_quota_shortfall_is_not_reweighted_when_waived(project):
    thirds(project, [90, 90, 10], waivers={"quotas": "No more *c* <exists>."}).build()
    assert by_source(project) == {"a": 34, "b": 33, "c": 10}
    assert project.read_manifest()["gates"]["quotas"]["status"] == "waived"
    assert project.read_manifest()["waivers"] == {"quotas": "No more *c* <exists>."}
    assert (
        r"No more \*c\* \<exists\>." in (project.get_release_directory() / "README.md").read_text()
    )


@pytest.mark.parametrize(("size", "expected"), [(16, [6, 2, 6, 2]), ("all", [9, 9, 9, 9])])
def test_mix_fills_language_and_domain_quotas(project, size, expected):
    cells = [(language, domain) for language in ("de", "no", "fr") for domain in ("math", "chat")]
    rows = [
        make_pair(
            f"{language}{domain}{n}", f"{n} + 1", chosen="1", language=language, domain=domain
        )
        | {"system": domain}
        for language, domain in cells
        for n in range(9)
    ]
    component = {"sources": ["data"], "languages": ["de", "no"], "domains": {"math": 3, "chat": 1}}
    project.add_source("data", rows).add_release({"all": component}, size=size).build()
    assert Counter((row["language"], row["domain"]) for row in project.read_rows()) == dict(
        zip(cells, expected, strict=False)
    )
    assert project.get_reason("frmath0").startswith("not_wanted")


@pytest.mark.parametrize(
    ("only_b", "only_a", "quota_b", "quota_a"), [(0, 60, 20, 20), (20, 20, 30, 30)]
)
def test_mix_fills_component_that_shares_prompts_with_another(
    project, only_b, only_a, quota_b, quota_a
):
    project.add_source("a", make_pairs("shared", 20) + make_pairs("a", only_a), priority=1)
    project.add_source("b", make_pairs("shared", 20) + make_pairs("b", only_b))
    mix = {"a": {"weight": quota_a, "sources": ["a"]}, "b": {"weight": quota_b, "sources": ["b"]}}
    assert by_source(project.add_release(mix, size=quota_a + quota_b).build()) == {
        "a": quota_a,
        "b": quota_b,
    }
    assert len(project.get_released_rows()) == quota_a + quota_b


def test_mix_is_nested_across_sizes_and_changes_with_seed(project):
    small = set(
        project.add_source("data", make_pairs("p", 60))
        .add_release(size=10)
        .build()
        .get_released_rows()
    )
    assert small < set(project.add_release(size=20).build().get_released_rows())
    project.settings["seed"] = 1
    assert small != set(project.add_release(size=10).build().get_released_rows())


def test_mix_fills_components_that_share_sources_in_cycle(project):
    project.settings["validation"] = 0.1
    for name in "abc":
        project.add_source(name, make_pairs(name, 40))
    project.add_release(
        {names: {"sources": list(names)} for names in ("ab", "bc", "ac")}, size=120
    ).build()
    assert project.read_manifest()["counts"]["components"] == {"ab": 40, "ac": 40, "bc": 40}


KINDS = st.frozensets(st.integers(0, 3), min_size=1).map(lambda cells: tuple(sorted(cells)))


@given(
    st.lists(st.integers(0, 9), min_size=4, max_size=4), st.dictionaries(KINDS, st.integers(0, 9))
)
def test_assign_shared_prompts_meets_every_feasible_demand(needs, supply):
    given = assign_shared_prompts(dict(enumerate(needs)), supply)
    sets = [set(cells) for size in range(5) for cells in combinations(range(4), size)]
    lack = max(
        sum(needs[cell] for cell in cells)
        - sum(n for kind, n in supply.items() if cells & set(kind))
        for cells in sets
    )
    assert given.total() == sum(needs) - lack
    assert all(sum(given[kind, cell] for cell in kind) <= count for kind, count in supply.items())


def test_mix_selects_one_row_per_prompt_before_any_second(project):
    rows = [make_pair(f"{p}-{n}", make_random_text(p)) for p in range(10) for n in range(3)]
    project.add_source("data", rows).add_release(
        {"all": {"sources": ["data"], "per_prompt": 3}}, size=14
    )
    taken = Counter(name.split("-")[0] for name in project.build().get_released_rows())
    assert sorted(taken.values()) == [1] * 6 + [2] * 4


@pytest.mark.parametrize("head_size", [(4, 20), (1, 0)], ids=["enough", "too short"])
def test_selection_from_queue_head_equals_full_sort(project, monkeypatch, head_size):
    rows = make_pairs("e", 600, language="en", domain="chat") + make_pairs("m", 400, domain="math")
    rows += [
        make_pair(f"duplicate{n}", make_random_text(f"e{n}"), language="en", domain="chat")
        for n in range(200)
    ]
    project.add_source("data", rows).add_source("few", rows[:30]).settings["validation"] = 0.2
    mix = {
        "long": {"weight": 3, "sources": ["data"], "domains": ["chat", "math"], "per_prompt": 2},
        "short": {"weight": 1, "sources": ["few"]},
    }
    with project.add_release(mix, size=60).open() as build:
        mix_stage, selected_rows = build.pipeline.releases["main"].mix, []
        tables = build.runner.materialize_stage(mix_stage.pool).tables
        for factor, padding in (head_size, (10**6, 0)):
            monkeypatch.setattr(selection, "_HEAD_FACTOR", factor)
            monkeypatch.setattr(selection, "_HEAD_PADDING", padding)
            with build.runner.database.open_session(tables) as sql:
                selection.Selection(sql, mix_stage.selection_config).select_rows()
                selected_rows.append(
                    sql.fetch_rows("SELECT row, quota_index FROM selected ORDER BY 1")
                )
    assert len(selected_rows[0]) == 60
    assert selected_rows[0] == selected_rows[1]
