from triplet_pald.files.columns import is_id as is_id  # SHIM
