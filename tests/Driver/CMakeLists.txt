ingot_unit_test(Driver IngotDriver)
