ingot_unit_test(Support IngotSupport)
