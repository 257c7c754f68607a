"""The table `versions`: the files of every space. Their bytes are in `blobs`.

Every change, even a delete, is a new version, and no version's content is ever altered. The column `thread` holds
the key of the version's space, and `made_in` that of the thread from which a shared space was changed.
"""
