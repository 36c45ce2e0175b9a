package change

// TableOrigin identifies a PostgreSQL table.
type TableOrigin struct {
	Database string `json:"database"`
	OID      uint32 `json:"oid"`
	// Storage is what only the driver reads, to tell what became of the rows between two definitions.
	Storage string `json:"storage,omitempty"`
}

// ColumnOrigin is a column as PostgreSQL has it.
//
// Its values have the form of the column's [Type], with two exceptions. A numeric without a declared scale keeps
// its own digits. And a value need not fit the type: a float may be NaN, a string too long, and a decimal or a
// time PostgreSQL's text, such as "NaN", "-infinity" or "0044-03-15 BC".
type ColumnOrigin struct {
	// Type names the type beneath all domains, or that of an array's elements: one of PostgreSQL's own as in
	// pg_type, such as "int4"; one of an extension likewise; "enum"; or else "other".
	Type string `json:"type"`
	// Modifier is that type's, such as a length, in PostgreSQL's encoding. It is -1 if there is none.
	Modifier int32 `json:"modifier"`
	Array    bool  `json:"array,omitempty"`
	Domain   bool  `json:"domain,omitempty"` // one lies between the column and Type
	// Delimiter separates an array's elements, if a comma does not.
	Delimiter byte `json:"delimiter,omitempty"`
	// MoneyScale is how many digits money has after the point, which follows the server's locale.
	MoneyScale int      `json:"money_scale,omitempty"`
	Labels     []string `json:"labels,omitempty"` // of an enum, when the definition was read
	NotNull    bool     `json:"not_null,omitempty"`
	Default    string   `json:"default,omitempty"` // an expression, as the server prints it
	Serial     bool     `json:"serial,omitempty"`  // a sequence numbers the new rows

	// These are the column's atttypid, atttypmod and attnum.
	OID              uint32 `json:"oid"`
	DeclaredModifier int32  `json:"declared_modifier"`
	Number           int16  `json:"number"`
}
