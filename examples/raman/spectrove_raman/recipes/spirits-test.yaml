generator: raman
dataset_id: spirits-test
role: test
n_records: 500
