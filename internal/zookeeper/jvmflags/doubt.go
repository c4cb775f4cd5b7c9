package jvmflags

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// anyFlag stands for the variables where a line could set any of them.
const anyFlag = "JVMFLAGS"

// flagInDoubt names a variable that a skipped command could have changed unnoticed,
// and that is one of the flags or goes into another variable.
func flagInDoubt(programs []*syntax.File) string {
	used, doubtful := slices.Clone(variables), []string{}
	for _, program := range programs {
		syntax.Walk(program, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.Assign:
				eachOf(node, func(p *syntax.ParamExp) { used = append(used, p.Param.Value) })
				if node.Name == nil && node.Value.Lit() == "" { // as in: export $(cat file)
					doubtful = append(doubtful, anyFlag)
				}
			case *syntax.CallExpr:
				if command(node) == "eval" {
					doubtful = append(doubtful, anyFlag)
				}
			case *syntax.IfClause, *syntax.CaseClause, *syntax.WhileClause, *syntax.ForClause, *syntax.BinaryCmd, *syntax.FuncDecl:
				doubtful = append(doubtful, changedIn(node)...)
			}
			return true
		})
	}
	if i := slices.IndexFunc(doubtful, func(name string) bool { return slices.Contains(used, name) }); i >= 0 {
		return doubtful[i]
	}
	return ""
}

// changedIn lists the variables whose values depend on whether a part of a script runs.
func changedIn(part syntax.Node) (names []string) {
	eachOf(part, func(a *syntax.Assign) {
		if a.Name != nil && !a.Naked {
			names = append(names, a.Name.Value)
		}
	})
	eachOf(part, func(p *syntax.ParamExp) {
		if p.Exp != nil && (p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull) {
			names = append(names, p.Param.Value)
		}
	})
	eachOf(part, func(call *syntax.CallExpr) {
		switch command(call) {
		case ".", "source", "return":
			names = append(names, anyFlag)
		case "unset", "read":
			for _, arg := range call.Args[1:] {
				names = append(names, arg.Lit())
			}
		}
	})
	return names
}

func command(call *syntax.CallExpr) string {
	if len(call.Args) == 0 {
		return ""
	}
	return call.Args[0].Lit()
}

func eachOf[T syntax.Node](root syntax.Node, visit func(T)) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if found, ok := node.(T); ok {
			visit(found)
		}
		return true
	})
}
