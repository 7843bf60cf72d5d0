"""What is asked of a dataset in another program's HDF5 file, before it is read."""

import h5py

# Deflate shrinks nothing more than 1,032 times.
_MOST_COMPRESSION = 1100


def require_stored(dataset: h5py.Dataset) -> None:
    if dataset.external or dataset.is_virtual:
        raise ValueError(f"'{dataset.name}' keeps its values in another file")
    size = dataset.file.id.get_filesize()
    if dataset.nbytes > _MOST_COMPRESSION * size:
        raise ValueError(
            f"'{dataset.name}' claims shape {dataset.shape}, but the file has only {size} bytes"
        )
