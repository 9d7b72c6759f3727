from fdiv.tables.meaning.schema import Schema


def typed(table, text=True):
    """Each column's values, as the schema takes them."""
    schema, (sample,) = Schema.of([table])
    return {
        str(field.name): [field.words[int(v)] if field.kind == "text" and v == v else v for v in values.tolist()]
        for field, values in zip(schema.fields, sample.columns, strict=True)
        if text or field.kind != "text"
    }
