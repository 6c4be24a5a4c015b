package toolset

import clusterv1 "queqiao/pkg/gen/queqiao/cluster/v1"

// Catalogs returns those of the servers whose tools can be called, in the order of their bindings.
func (s *Set) Catalogs() (catalogs []*clusterv1.Catalog) {
	seen := map[*clusterv1.Catalog]bool{}
	for _, tool := range s.tools {
		if !seen[tool.Catalog] {
			seen[tool.Catalog] = true
			catalogs = append(catalogs, tool.Catalog)
		}
	}
	return catalogs
}
