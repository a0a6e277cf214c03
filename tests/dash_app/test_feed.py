from xml.etree.ElementTree import fromstring

from benchlake.etl.testbed.simulator import story


def entries(client, query=""):
    answer = client.get(f"/alerts.atom{query}")
    assert answer.mimetype == "application/atom+xml"
    return {each.findtext("{*}id"): each.findtext("{*}content") for each in fromstring(answer.data).findall("{*}entry")}


def test_filters_choose_entries_and_keep_their_ids(client):
    everything, chosen = entries(client), entries(client, "?area=ip6&status=open")
    assert chosen.items() < everything.items()
    assert any(story.REGRESSION.node in text for text in chosen.values())
    assert entries(client, "?area=none") == {}


def test_a_wrong_key_is_explained(client):
    answer = client.get("/alerts.atom?aera=ip6")
    assert (answer.status_code, "did you mean 'area'" in answer.text) == (400, True)


def test_the_feed_links_to_a_list_with_all_of_its_alerts(client):
    def list_address(query):
        return fromstring(client.get(f"/alerts.atom{query}").data).find("{*}link").get("href").partition("/alerts")[2]

    assert list_address("?area=ip6") == "?area=ip6&status=all"
    assert list_address("?status=fixed") == "?status=fixed"
    assert list_address("?status=open,fixed") == "?status=all"
