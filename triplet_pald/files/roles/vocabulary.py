from triplet_pald.files.vocabulary import is_id as is_id  # SHIM
