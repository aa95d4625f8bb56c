"""The profile shows that pages really were skipped."""

import pytest

import skipstone

STAR = "SELECT count(*) FROM orders JOIN customers USING (customer) WHERE name = 'name 1042'"


def scan_of_orders(result):
    [scan] = [scan for scan in result.profile["scans"] if scan["table"] == "orders"]
    assert scan["pages_total"] == 200
    return scan


def test_a_range_is_pruned_by_zone_maps(shop):
    scan = scan_of_orders(shop.table("orders").filter("id BETWEEN 250 AND 320"))
    assert (scan["pages_pruned_by_zone_map"], scan["pages_read"]) == (198, 2)


@pytest.mark.parametrize(
    "query",
    [
        lambda shop: shop.table("orders").join([1_042], "customer"),
        lambda shop: shop.sql(STAR),
        lambda shop: shop.sql(
            "SELECT id FROM orders WHERE customer IN (SELECT k FROM k)", k=[1042]
        ),
    ],
)
def test_a_scattered_key_is_pruned_by_blooms(shop, query):
    scan = scan_of_orders(query(shop))
    assert scan["pages_pruned_by_bloom"] >= 180
    assert 0 < scan["pages_read"] <= 20


def test_without_runtime_filters_every_page_is_read(shop):
    result = skipstone.connect(shop.directory, runtime_filters=False).sql(STAR)
    assert result.fetchall() == shop.sql(STAR).fetchall()
    assert scan_of_orders(result)["pages_read"] == 200


def test_the_profile_is_of_the_run_that_another_library_read(shop):
    result = shop.sql("SELECT * FROM orders WHERE id < 150")
    assert result.to_arrow().num_rows == result.profile["rows"] == 150
    assert scan_of_orders(result)["pages_read"] == 2
    assert "after zone maps" in repr(result.profile)


def test_explain_analyze_shows_the_pruning(shop):
    assert "bloom" in "".join(plan for _, plan in shop.sql(f"EXPLAIN ANALYZE {STAR}"))
