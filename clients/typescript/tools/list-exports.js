// Prints one line for each thing that a build of this package exports: names, members, parameters and
// the values of unions. scripts/test.d/released-clients compares a release's lines with today's.
//
//   node tools/list-exports.js dist/index.d.ts

import { argv, stdout } from "node:process";
import ts from "typescript";

const options = { strict: true, module: ts.ModuleKind.NodeNext, types: [] };
const program = ts.createProgram([argv[2]], options);
const checker = program.getTypeChecker();
const print = (fact) => stdout.write(`${fact}\n`);

/** Declared by the package, not by JavaScript or the DOM, and not private. */
function isOffered(symbol) {
  return (symbol.declarations ?? []).some(
    (declaration) =>
      !program.isSourceFileDefaultLibrary(declaration.getSourceFile()) &&
      !(ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.Private) &&
      !symbol.name.startsWith("#"),
  );
}

/** `outer` has the types that this one is inside, which ends a cycle. */
function describe(at, type, outer = []) {
  print(at);
  if (outer.includes(type)) return;
  const inner = (path, part) => describe(path, part, [...outer, type]);
  if (type.isUnion()) return type.types.forEach((part) => inner(at + tagOf(part), part));
  if (type.isTypeParameter()) return inner(at, checker.getBaseConstraintOfType(type) ?? type);
  if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) {
    return print(`${at} can be ${checker.typeToString(type)}`);
  }
  for (const property of type.getProperties().filter(isOffered)) {
    inner(`${at}.${property.name}`, checker.getTypeOfSymbol(property));
  }
  const calls = type.getCallSignatures().map((signature) => [at, signature]);
  const constructions = type.getConstructSignatures().map((signature) => [`new ${at}`, signature]);
  for (const [call, signature] of [...calls, ...constructions]) {
    signature.parameters.forEach((parameter, index) => {
      inner(`${call}(${index + 1})`, checker.getTypeOfSymbol(parameter));
    });
    if (call === at) inner(`${call}()`, signature.getReturnType());
  }
  // What an array or a promise holds.
  if (type.objectFlags & ts.ObjectFlags.Reference && type.symbol && !isOffered(type.symbol)) {
    checker.getTypeArguments(type).forEach((argument) => inner(`${at}<>`, argument));
  }
}

/** Each case of a tagged union has its own members. */
function tagOf(type) {
  const tags = ["type", "status"].map((name) => type.getProperty(name)).filter(Boolean);
  const tag = tags.map((symbol) => checker.getTypeOfSymbol(symbol)).find((it) => it.isStringLiteral());
  return tag ? `[${tag.value}]` : "";
}

for (const exported of checker.getExportsOfModule(
  checker.getSymbolAtLocation(program.getSourceFile(argv[2])),
)) {
  const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
  const isValue =
    symbol.flags & ts.SymbolFlags.Value && !exported.declarations.some(ts.isTypeOnlyExportDeclaration);
  if (isValue) describe(exported.name, checker.getTypeOfSymbol(symbol));
  if (symbol.flags & ts.SymbolFlags.Type)
    describe(`type ${exported.name}`, checker.getDeclaredTypeOfSymbol(symbol));
}
