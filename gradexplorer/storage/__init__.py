"""Saved records: a report as strict JSON.

`document` is the file, `schema` names its tables and columns, `tables` flattens the report's object
graph into them, `cells` converts one field by its type hint, `consistency` refuses what types alone
cannot, and `migrations` brings the records of earlier releases up to date. `sharing` takes the
secrets out of whatever is saved.
"""

from gradexplorer.storage.document import encode, read
from gradexplorer.storage.sharing import fit_to_send

__all__ = ["encode", "fit_to_send", "read"]
