//! A lazy evaluator that shows how to use include/vmscope.rs.
//!
//! Usage: lazy FILE [THREADS]. Each thread evaluates the one expression in FILE:
//!
//!     42   name   (+ a b)   (- a b)   (< a b)   (if test then else)   (do first second)
//!     (fn name body)   (let name value body)   (function argument...)
//!
//! Arguments and the values of `let` are thunks, evaluated at most once. `print` and `read` are
//! builtins. Sums are tried in 32 bits first, and take a side exit where that overflows, as a JIT's
//! would.
#[path = "../include/vmscope.rs"]
mod vmscope;

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

vmscope::define! {
    name: "lazy",
    version: "1.0",
    ops: ["INT", "LOAD", "FORCE", "THUNK", "CLOSURE", "LET", "UNLET", "CALL", "ADD", "SUB", "LESS",
          "JUMP", "JUMP_IF_0", "POP", "RETURN"],
    reasons: ["overflow"],
}

#[derive(Clone, Copy)]
enum Op {
    Int,
    Load,
    Force,
    Thunk,
    Closure,
    Let,
    Unlet,
    Call,
    Add,
    Sub,
    Less,
    Jump,
    JumpIf0,
    Pop,
    Return,
}

type Outcome<T> = Result<T, String>;

#[derive(Default)]
struct Code {
    name: String,
    line: u32,
    builtin: Option<fn(i64) -> Outcome<i64>>,
    /// Each with its operand and its line.
    ops: Vec<(Op, i64, u32)>,
}

fn print(number: i64) -> Outcome<i64> {
    println!("{number}");
    Ok(number)
}

/// A number from a line of input; at the end of the input, the argument.
fn read(otherwise: i64) -> Outcome<i64> {
    match std::io::stdin().lines().next() {
        Some(Ok(line)) => line.trim().parse().map_err(|_| format!("{line:?} is no number")),
        _ => Ok(otherwise),
    }
}

struct Compiler<'a> {
    /// The last comes first.
    tokens: Vec<(&'a str, u32)>,
    line: u32,
    scope: Vec<&'a str>,
    codes: Vec<Code>,
}

impl<'a> Compiler<'a> {
    fn token(&mut self) -> Outcome<&'a str> {
        let (token, line) = self.tokens.pop().ok_or("the program ends too soon")?;
        self.line = line;
        Ok(token)
    }

    fn skip(&mut self, wanted: &str) -> bool {
        self.tokens.last().map(|token| token.0) == Some(wanted) && self.token().is_ok()
    }

    fn emit(&mut self, code: usize, op: Op, operand: usize) -> usize {
        self.codes[code].ops.push((op, operand as i64, self.line));
        self.codes[code].ops.len() - 1
    }

    fn land(&mut self, code: usize, jump: usize) {
        self.codes[code].ops[jump].1 = self.codes[code].ops.len() as i64;
    }

    /// Compiles the next expression into code of its own.
    fn body(&mut self, name: &str) -> Outcome<usize> {
        let code = self.codes.len();
        self.codes.push(Code { name: name.into(), line: self.line, ..Code::default() });
        self.expression(code)?;
        self.emit(code, Op::Return, 0);
        Ok(code)
    }

    fn expression(&mut self, code: usize) -> Outcome<()> {
        let token = self.token()?;
        if token == "(" {
            self.form(code)?;
            return self.skip(")").then_some(()).ok_or(format!("line {}: no )", self.line));
        }
        if let Ok(number) = token.parse::<i64>() {
            self.emit(code, Op::Int, number as usize);
            return Ok(());
        }
        let distance = self.scope.iter().rev().position(|name| *name == token);
        self.emit(code, Op::Load, distance.ok_or(format!("line {}: no {token}", self.line))?);
        self.emit(code, Op::Force, 0);
        Ok(())
    }

    fn form(&mut self, code: usize) -> Outcome<()> {
        let operators = [("+", Op::Add), ("-", Op::Sub), ("<", Op::Less)];
        if let Some((_, op)) = operators.iter().find(|(sign, _)| self.skip(sign)) {
            self.expression(code)?;
            self.expression(code)?;
            self.emit(code, *op, 0);
        } else if self.skip("do") {
            self.expression(code)?;
            self.emit(code, Op::Pop, 0);
            self.expression(code)?;
        } else if self.skip("if") {
            self.expression(code)?;
            let to_else = self.emit(code, Op::JumpIf0, 0);
            self.expression(code)?;
            let to_end = self.emit(code, Op::Jump, 0);
            self.land(code, to_else);
            self.expression(code)?;
            self.land(code, to_end);
        } else if self.skip("fn") {
            let (parameter, name) = (self.token()?, self.codes[code].name.replace("let ", ""));
            self.scope.push(parameter);
            let body = self.body(&name)?;
            self.scope.pop();
            self.emit(code, Op::Closure, body);
        } else if self.skip("let") {
            let name = self.token()?;
            self.scope.push(name);
            let value = self.body(&format!("let {name}"))?;
            self.emit(code, Op::Let, value);
            self.expression(code)?;
            self.scope.pop();
            self.emit(code, Op::Unlet, 0);
        } else {
            self.expression(code)?;
            while self.tokens.last().map_or(false, |token| token.0 != ")") {
                let argument = self.body("argument")?;
                self.emit(code, Op::Thunk, argument);
                self.emit(code, Op::Call, 0);
            }
        }
        Ok(())
    }
}

/// The builtins come first, and then the program.
fn compile(source: &str) -> Outcome<Vec<Code>> {
    let spaced = source.replace('(', " ( ").replace(')', " ) ");
    let mut tokens: Vec<_> = (spaced.lines().zip(1..))
        .flat_map(|(text, line)| text.split_whitespace().map(move |token| (token, line)))
        .collect();
    tokens.reverse();
    let builtin = |name: &str, run| Code { name: name.into(), builtin: Some(run), ..Code::default() };
    let codes = vec![builtin("print", print), builtin("read", read)];
    let mut compiler = Compiler { tokens, line: 1, scope: vec!["print", "read"], codes };
    compiler.body("main")?;
    match compiler.tokens.pop() {
        Some((token, line)) => Err(format!("line {line}: {token} comes after the end")),
        None => Ok(compiler.codes),
    }
}

#[derive(Clone)]
enum Value {
    Int(i64),
    Closure(usize, Env),
    Thunk(Rc<RefCell<Thunk>>),
}

#[derive(Clone)]
enum Thunk {
    Waiting(usize, Env),
    Running,
    Done(Value),
}

type Env = Option<Rc<Binding>>;

struct Binding(Value, Env);

fn bind(value: Value, outer: Env) -> Env {
    Some(Rc::new(Binding(value, outer)))
}

struct Activation {
    code: usize,
    pc: usize,
    base: usize,
}

struct Machine<'a> {
    file: &'a str,
    codes: &'a [Code],
    frames: Vec<Activation>,
    stack: Vec<Value>,
}

impl vmscope::Vm for Machine<'_> {
    fn describe(&self, code: usize) -> vmscope::Name<'_> {
        let Code { name, line, builtin, .. } = &self.codes[code];
        let file = if builtin.is_some() { "" } else { self.file };
        vmscope::Name { name: name.into(), file: file.into(), line: *line, builtin: file.is_empty() }
    }

    fn stack(&self, visit: &mut dyn FnMut(vmscope::Frame) -> bool) {
        self.frames.iter().enumerate().rev().all(|(index, frame)| {
            let line = self.codes[frame.code].ops.get(frame.pc).map_or(0, |op| op.2);
            visit(vmscope::Frame { code: frame.code, line, level: index as u32 + 1 })
        });
    }

    fn value(&self, index: usize, out: &mut dyn fmt::Write) -> Option<fmt::Result> {
        Some(self.show(self.stack.get(self.frames.last()?.base + index)?, out))
    }
}

const MAX_FRAMES: usize = 10_000;

impl Machine<'_> {
    /// A closure shows what it holds, which for a recursive one never ends; the SDK cuts it.
    fn show(&self, value: &Value, out: &mut dyn fmt::Write) -> fmt::Result {
        match value {
            Value::Int(number) => write!(out, "{number}"),
            Value::Closure(code, None) => write!(out, "<{}>", self.codes[*code].name),
            Value::Closure(code, Some(held)) => {
                write!(out, "<{}:", self.codes[*code].name)?;
                self.show(&held.0, out)?;
                write!(out, ">")
            }
            Value::Thunk(thunk) => match &*thunk.borrow() {
                Thunk::Done(value) => self.show(value, out),
                _ => write!(out, "<thunk>"),
            },
        }
    }

    fn pop(&mut self) -> Value {
        self.stack.pop().expect("the compiler balances the stack")
    }

    fn pop_int(&mut self) -> Outcome<i64> {
        let value = self.pop();
        match self.force(value)? {
            Value::Int(number) => Ok(number),
            _ => Err("a function is no number".into()),
        }
    }

    fn force(&mut self, value: Value) -> Outcome<Value> {
        let thunk = match value {
            Value::Thunk(thunk) => thunk,
            _ => return Ok(value),
        };
        let value = match thunk.replace(Thunk::Running) {
            Thunk::Waiting(code, env) => self.run(code, env, 0)?,
            Thunk::Running => return Err("a value depends on itself".into()),
            Thunk::Done(value) => value,
        };
        thunk.replace(Thunk::Done(value.clone()));
        Ok(value)
    }

    fn call(&mut self) -> Outcome<Value> {
        let (argument, function) = (self.pop(), self.pop());
        let (code, env) = match function {
            Value::Closure(code, env) => (code, env),
            _ => return Err("a number is no function".into()),
        };
        let builtin = match self.codes[code].builtin {
            Some(builtin) => builtin,
            None => return self.run(code, bind(argument, env), 1),
        };
        let level = self.push_frame(code)?;
        vmscope::builtin_enter(self, code, level, 1);
        self.stack.push(argument);
        let result = self.pop_int().and_then(builtin);
        vmscope::builtin_leave(self, level);
        self.frames.pop();
        result.map(Value::Int)
    }

    fn arithmetic(&mut self, op: Op) -> Outcome<Value> {
        let (right, left) = (self.pop_int()?, self.pop_int()?);
        let result = match op {
            Op::Add => left.wrapping_add(right),
            Op::Sub => left.wrapping_sub(right),
            _ => (left < right).into(),
        };
        if i32::try_from(result).is_err() {
            vmscope::side_exit(self, Some(0), Some(op as u16), 0);
        }
        Ok(Value::Int(result))
    }

    fn push_frame(&mut self, code: usize) -> Outcome<u32> {
        if self.frames.len() == MAX_FRAMES {
            return Err("the stack is too deep".into());
        }
        self.frames.push(Activation { code, pc: 0, base: self.stack.len() });
        Ok(self.frames.len() as u32)
    }

    fn run(&mut self, code: usize, env: Env, argc: usize) -> Outcome<Value> {
        let level = self.push_frame(code)?;
        vmscope::enter(self, code, level, argc);
        let result = self.dispatch(code, env);
        vmscope::leave(level);
        self.frames.pop();
        result
    }

    fn dispatch(&mut self, code: usize, mut env: Env) -> Outcome<Value> {
        let (frame, mut pc) = (self.frames.len() - 1, 0);
        loop {
            let (op, operand, _) = self.codes[code].ops[pc];
            let index = operand as usize;
            self.frames[frame].pc = pc;
            vmscope::op_at(op as u32, self, code, pc as u32);
            pc += 1;
            let result = match op {
                Op::Int => Some(Value::Int(operand)),
                Op::Load => std::iter::successors(env.as_deref(), |binding| binding.1.as_deref())
                    .nth(index)
                    .map(|binding| binding.0.clone()),
                Op::Force => {
                    let value = self.pop();
                    Some(self.force(value)?)
                }
                Op::Thunk => Some(Value::Thunk(Rc::new(Thunk::Waiting(index, env.clone()).into()))),
                Op::Closure => Some(Value::Closure(index, env.clone())),
                Op::Call => Some(self.call()?),
                Op::Add | Op::Sub | Op::Less => Some(self.arithmetic(op)?),
                Op::Return => return Ok(self.pop()),
                Op::Let => {
                    let thunk = Rc::new(RefCell::new(Thunk::Running));
                    env = bind(Value::Thunk(thunk.clone()), env);
                    thunk.replace(Thunk::Waiting(index, env.clone()));
                    None
                }
                Op::Unlet => {
                    env = env.and_then(|binding| binding.1.clone());
                    None
                }
                Op::Jump | Op::JumpIf0 => {
                    if matches!(op, Op::Jump) || self.pop_int()? == 0 {
                        pc = index;
                    }
                    None
                }
                Op::Pop => {
                    self.pop();
                    None
                }
            };
            self.stack.extend(result);
        }
    }
}

fn evaluate(file: &str, codes: &[Code]) -> Outcome<()> {
    let builtins = codes.iter().take_while(|code| code.builtin.is_some()).count();
    let env = (0..builtins).fold(None, |env, code| bind(Value::Closure(code, None), env));
    Machine { file, codes, frames: Vec::new(), stack: Vec::new() }.run(builtins, env, 0).map(drop)
}

fn run_threads() -> Outcome<()> {
    let mut args = std::env::args().skip(1);
    let file = args.next().ok_or("usage: lazy FILE [THREADS]")?;
    let threads = args.next().map_or(Ok(1), |text| text.parse()).map_err(|_| "bad THREADS")?;
    let source = std::fs::read_to_string(&file).map_err(|error| format!("{file}: {error}"))?;
    let codes = compile(&source)?;
    std::thread::scope(|scope| {
        let start = |_| {
            let thread = std::thread::Builder::new().stack_size(MAX_FRAMES << 13);
            thread.spawn_scoped(scope, || evaluate(&file, &codes)).expect("no thread starts")
        };
        let running: Vec<_> = (0..threads).map(start).collect();
        running.into_iter().try_for_each(|thread| thread.join().expect("a thread panicked"))
    })
}

fn main() {
    if let Err(message) = run_threads() {
        eprintln!("lazy: {message}");
        std::process::exit(1);
    }
}
