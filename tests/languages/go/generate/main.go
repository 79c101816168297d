// Command generate writes the SDK that `pulumi package add` would, without a language host.
//
// Usage: generate nodejs|go SCHEMA FOLDER
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"

	golang "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	language, source, folder := os.Args[1], os.Args[2], os.Args[3]
	text, err := os.ReadFile(source)
	check(err)
	var spec schema.PackageSpec
	check(json.Unmarshal(text, &spec))
	pkg, problems, err := schema.BindSpec(spec, schema.NewNullLoader(), schema.ValidationOptions{})
	check(err)
	if len(problems) > 0 {
		log.Fatal(problems.Errs())
	}
	pkg.SupportPack = true

	var files map[string][]byte
	if language == "go" {
		files, err = golang.GeneratePackage("pulumi", pkg, nil)
	} else {
		check(pkg.ImportLanguages(map[string]schema.Language{"nodejs": nodejs.Importer}))
		files, err = nodejs.GeneratePackage("pulumi", pkg, nil, nil, true, nil)
	}
	check(err)
	for name, content := range files {
		path := filepath.Join(folder, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, content, 0o644))
	}
}
