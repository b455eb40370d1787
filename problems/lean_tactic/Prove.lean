import Lean

/-! Tries one tactic script on every theorem of some files. Reads a `Job` as JSON, and prints the
job's stamp and then an `Outcome` as JSON. -/

open Lean Elab

structure Job where
  script : String
  sources : Array String
  heartbeats : Nat
  stamp : String
  deriving FromJson

structure Attempt where
  statement : String
  failure : Option String
  deriving ToJson

inductive Outcome where
  | tried (attempts : Array (Array Attempt))
  | refused (reason : String)
  | badSource (index : Nat) (reason : String)
  deriving ToJson

abbrev Judge := ExceptT Outcome IO

/-- These skip a proof, trust the compiler, lift the limits, or run code of the script's own. -/
def forbidden : List String :=
  ["sorry", "admit", "stop", "sorryAx", "native_decide", "native", "bv_decide", "bv_decide?",
   "bv_check", "set_option", "run_tac", "run_conv", "by_elab", "eval%", "unsafe", "include_str"]

def standardAxioms : List Name := [``propext, ``Classical.choice, ``Quot.sound]

def word : Syntax → String
  | .atom _ value => value.trimAscii.toString
  | .ident _ _ (.str _ last) _ => last
  | _ => ""

def firstError (log : MessageLog) : IO (Option String) :=
  (log.toList.find? (·.severity == .error)).mapM fun message => message.data.toString

def elaborate (state : Command.State) (text : String) (command : Syntax) : IO Command.State := do
  let context : Command.Context :=
    { fileName := "tactic.lean", fileMap := text.toFileMap, snap? := none, cancelTk? := none }
  let result ← (Command.elabCommandTopLevel command |>.run context |>.run state).toBaseIO
  let .ok (_, state) := result | throw <| IO.userError "Lean gave up on a command"
  return state

/-- The script must parse as one term, so it cannot end its theorem and begin another. -/
def parseScript (env : Environment) (text : String) : Judge Syntax := do
  match Parser.runParserCategory env `term text "tactic.lean" with
  | .error message => throw <| .refused s!"it is not one tactic script: {message}"
  | .ok proof =>
    if let some found := proof.find? (forbidden.contains <| word ·) then
      throw <| .refused s!"it uses {word found}"
    return proof

def isTheorem (command : Syntax) : Bool :=
  ["theorem", "lemma"].contains (word command[1][0])

def withProof (command proof : Syntax) : Syntax :=
  let value := Unhygienic.run `(Parser.Command.declVal| := $(⟨proof⟩))
  command.setArg 1 (command[1].setArg 3 value)

def added (before after : Environment) : Std.HashMap Name ConstantInfo :=
  after.toKernelEnv.constants.foldStage2 (s := {}) fun found name info =>
    if before.contains name then found else found.insert name info

/-- Trusts nothing that the script's run left: the kernel checks its declarations again. -/
def audit (before after : Environment) (wanted : ConstantInfo) : IO (Option String) := do
  let checked ← before.replay (added before after)
  let some (.thmInfo proved) := checked.toKernelEnv.find? wanted.name | return "it is not proved"
  if proved.type != wanted.type then return "its statement was changed"
  let (axioms, _) ← (collectAxioms wanted.name : CoreM _).toIO
    { fileName := "", fileMap := default } { env := checked }
  return axioms.find? (!standardAxioms.contains ·) |>.map (s!"the proof rests on the axiom {·}")

/-- Leaves the state as it was, so that no theorem can be used to prove another. -/
def attempt (job : Job) (index : Nat) (state : Command.State) (source : String)
    (command : Syntax) : Judge Attempt := do
  let statement := (source.toRawSubstring.extract
    (command[1].getPos?.getD 0) (command[1][2].getTailPos?.getD 0)).toString
  let stated ← elaborate state source (withProof command (Unhygienic.run `(sorry)))
  let name := command[1][1][0].getId
  let wanted := (added state.env stated.env).values.find? (name.isSuffixOf ·.name)
  let (none, some wanted) := (← firstError stated.messages, wanted)
    | throw <| .badSource index s!"{name}: {(← firstError stated.messages).getD "it has no name"}"
  let text := "by " ++ job.script.replace "\n" "\n   "
  let proof ← parseScript state.env text
  let scopes := state.scopes.modifyHead fun scope =>
    { scope with opts := maxHeartbeats.set scope.opts job.heartbeats }
  let check : IO (Option String) := do
    let proved ← elaborate { state with scopes } text (withProof command proof)
    if let some error ← firstError proved.messages then return error
    audit state.env proved.env wanted
  return { statement, failure := ← (check.catchExceptions (pure <| toString ·) : BaseIO _) }

def attemptAll (job : Job) (index : Nat) (imported : Array Import → IO Environment) :
    Judge (Array Attempt) := do
  let source := job.sources[index]!
  let input := Parser.mkInputContext source "source"
  let (header, start, _) ← Parser.parseHeader input
  let env ← match ← (imported (headerToImports header)).toBaseIO with
    | .ok env => pure env
    | .error error => throw <| .badSource index (toString error)
  let mut (state, position, attempts) := (Command.mkState env, start, #[])
  repeat
    let scope := state.scopes.head!
    let context := { scope with env := state.env, options := scope.opts }
    let (command, next, log) := Parser.parseCommand input context position state.messages
    if let some error ← firstError log then throw <| .badSource index error
    if Parser.isTerminalCommand command then break
    position := next
    if isTheorem command then attempts := attempts.push (← attempt job index state source command)
    else state ← elaborate state source command
  return attempts

unsafe def main : IO Unit := do
  let job : Job ← IO.ofExcept (Json.parse (← (← IO.getStdin).readToEnd) >>= fromJson?)
  initSearchPath (← findSysroot)
  -- miniF2F has a file for each theorem, and importing Mathlib takes seconds.
  let cache ← IO.mkRef ([] : List (Array Name × Environment))
  let imported (imports : Array Import) : IO Environment := do
    if let some env := (← cache.get).lookup (imports.map (·.module)) then return env
    enableInitializersExecution
    let env ← importModules imports {} (loadExts := true)
    cache.modify ((imports.map (·.module), env) :: ·)
    return env
  let outcome ← ((Array.range job.sources.size).mapM (attemptAll job · imported)).run
  let outcome := match outcome with
    | .ok attempts => Outcome.tried attempts
    | .error outcome => outcome
  IO.println s!"{job.stamp} {(toJson outcome).compress}"
