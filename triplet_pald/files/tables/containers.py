from triplet_pald.files.containers import TABLE_SUFFIXES as TABLE_SUFFIXES  # SHIM
