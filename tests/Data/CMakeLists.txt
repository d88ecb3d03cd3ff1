ingot_unit_test(Data IngotData)
