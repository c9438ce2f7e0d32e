# Turns the output of `javap -v -protected` into one line for each thing that a program can rely on.

function fact(text) {
  if (is_public) print class ": " text
}

# A sealed type's subclasses are one fact, since a new one breaks a switch that covered them all.
function end_section() {
  if (section == "PermittedSubclasses:") fact("permits exactly" permitted)
  section = permitted = ""
}

/^[^ ]/ { end_section() }

/^([a-z]+ )*(class|interface) / {
  declared = $0
  while (gsub(/<[^<>]*>/, "", declared)) continue
  count = split(declared, words, /[ ,]+/)
  for (at = 1; words[at] != "class" && words[at] != "interface"; at++) continue
  class = words[at + 1]
  is_public = public[class] = ($1 == "public")
  components = 0
  fact("is a public " words[at])
  if (declared !~ / final /) fact("can be extended")
  for (at += 2; at <= count; at++) {
    if (is_public && words[at] ~ /\./) supertypes[class " " words[at]] = 1
  }
  next
}

/^[^ ]/ { section = $1 }

section == "{" && /^  (public|protected) / {
  member = $0
  sub(/^ +/, "", member)
  gsub(/(final|synchronized) /, "", member)
  fact(member)
}

section == "PermittedSubclasses:" && /^  / { permitted = permitted " " $1 }

section == "Record:" && /^  [^ ].*;$/ {
  name = $NF
  sub(/;/, "", name)
  fact("component " ++components " is " name)
  names[class] = names[class] " " name
}

section == "RuntimeVisibleAnnotations:" && previous ~ /\.ConfigurationProperties\($/ {
  split($0, quoted, "\"")
  prefixes[class] = quoted[2]
}

{ previous = $0 }

END {
  end_section()
  # No program can name a supertype that is not public.
  for (pair in supertypes) {
    split(pair, types, " ")
    if (!(types[2] in public) || public[types[2]]) print types[1] ": is a " types[2]
  }
  for (class in prefixes) {
    count = split(names[class], words, " ")
    for (at = 1; at <= count; at++) print "Spring property " prefixes[class] "." words[at]
  }
}
