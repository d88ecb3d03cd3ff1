ingot_unit_test(IR IngotIR)
