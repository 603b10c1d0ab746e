import pytest

from tests.cli.running import ACCOUNT, write
from tests.repos import cluster, deployment


@pytest.fixture
def repo(tmp_path):
    """Its one fault is that apps/job.yaml has no namespace."""
    files = cluster() | {"apps/web.yaml": deployment(pod="serviceAccountName: job"), "apps/job.yaml": ACCOUNT}
    return write(tmp_path / "my fleet", files)
