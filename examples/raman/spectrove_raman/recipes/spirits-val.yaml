generator: raman
dataset_id: spirits-val
role: val
n_records: 300
