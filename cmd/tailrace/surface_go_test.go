package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// addPackages adds what other modules can import, with its types as they are written.
func (s surface) addPackages(t *testing.T, root string) {
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if name := entry.Name(); entry.IsDir() && path != root && (name == "internal" || name == "cmd" || name == "testdata" || name[0] == '.') {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		ast.FileExports(file)
		for _, declaration := range file.Decls {
			s.addDeclaration("go "+strings.TrimPrefix(filepath.Dir(path), root+"/"), declaration)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (s surface) addDeclaration(prefix string, declaration ast.Decl) {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		if d.Recv == nil {
			s.add(prefix, d.Name, typeText(d.Type))
		} else if receiver := typeText(d.Recv.List[0].Type); ast.IsExported(strings.TrimPrefix(receiver, "*")) {
			s.add(prefix, receiver+"."+d.Name.Name, typeText(d.Type))
		}
	case *ast.GenDecl:
		for _, spec := range d.Specs {
			switch spec := spec.(type) {
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					s.add(prefix, name, d.Tok)
				}
			case *ast.TypeSpec:
				s.addType(prefix+" "+spec.Name.Name, spec.Type)
			}
		}
	}
}

func (s surface) addType(name string, definition ast.Expr) {
	structure, isStruct := definition.(*ast.StructType)
	if !isStruct { // an interface is one line, since a new method breaks its implementations
		s.add(name, typeText(definition))
		return
	}
	s.add(name, "struct")
	for _, field := range structure.Fields.List {
		if field.Names == nil {
			s.add(name, "embeds", typeText(field.Type))
		}
		for _, fieldName := range field.Names {
			s.add(name+"."+fieldName.Name, typeText(field.Type))
		}
	}
}

// typeText leaves out the names of parameters and results, on which no caller depends.
func typeText(expression ast.Expr) string {
	ast.Inspect(expression, func(node ast.Node) bool {
		if function, ok := node.(*ast.FuncType); ok {
			dropNames(function.Params)
			dropNames(function.Results)
		}
		return true
	})
	return types.ExprString(expression)
}

func dropNames(fields *ast.FieldList) {
	if fields == nil {
		return
	}
	var unnamed []*ast.Field
	for _, field := range fields.List {
		for range max(len(field.Names), 1) {
			unnamed = append(unnamed, &ast.Field{Type: field.Type})
		}
	}
	fields.List = unnamed
}
