"""What only a folder on disk does."""

import weakref

from benchlake.etl.ingest.standalone_files.fragments import without_collector
from benchlake.etl.storage import open_storage


def test_listing_a_missing_folder_does_not_keep_the_callers_data_in_memory(tmp_path):
    def list_while_holding_data():
        data = {"rows"}
        assert open_storage(str(tmp_path)).walk("missing") == []
        return weakref.ref(data)

    with without_collector():
        assert list_while_holding_data()() is None
