ingot_unit_test(Graph IngotGraph)
