"""The stored catalogue. Decoding a large one is most of what an edit costs, so the same bytes are decoded once."""

from pickwell.catalogue import CATALOGUE_FORMAT, Catalogue
from pickwell.documents import Document
from pickwell.storage.ports import Blob, Blobs


class CatalogueDocument(Document[Catalogue]):
    """Remembers the last content that it read or wrote. It goes by the bytes, so no other writer is ever missed."""

    def __init__(self, blobs: Blobs, key: str) -> None:
        super().__init__(blobs, key, CATALOGUE_FORMAT, Catalogue.decode, Catalogue.encode)
        self._last: tuple[bytes, Catalogue] | None = None

    def _parse(self, blob: Blob | None) -> Catalogue:
        if blob is None:
            return Catalogue()
        last = self._last
        catalogue = last[1] if last and last[0] == blob.data else super()._parse(blob)
        self._last = blob.data, catalogue
        return catalogue.copy()

    def _dump(self, value: Catalogue) -> bytes:
        data = super()._dump(value)
        self._last = data, value.copy()
        return data
