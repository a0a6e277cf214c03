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
