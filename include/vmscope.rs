//! vmscope.rs: lets vmscope see a VM's opcodes, calls and side exits, exactly and cheaply.
//! One module for Rust 1.63 and later, with no dependency. MIT licence. docs/rust.md has the rest.
//!
//! ```ignore
//! mod vmscope;
//! vmscope::define! { name: "myvm", version: "1.0", ops: ["PUSH", "ADD", "RET"], reasons: [] }
//! vmscope::op(opcode); // in the dispatch loop
//! ```
//!
//! While nobody traces, a hook is a load and a branch. With `--cfg vmscope_disable`, and anywhere
//! but Linux on x86-64 or arm64, it all compiles away.
#![allow(unknown_lints, unexpected_cfgs, dead_code, unused_variables)]

use std::borrow::Cow;
use std::fmt;

/// What `Vm::describe` gives.
#[derive(Default)]
pub struct Name<'a> {
    pub name: Cow<'a, str>,
    pub file: Cow<'a, str>,
    /// Where the function is defined; 0 if unknown.
    pub line: u32,
    pub builtin: bool,
}

/// What `Vm::stack` gives.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Frame {
    pub code: usize,
    /// The line being run; 0 if unknown.
    pub line: u32,
    /// As given to `enter`.
    pub level: u32,
}

/// The callbacks. They run on the VM's own thread, inside a hook and only while traced, and must
/// call no hook themselves. `code` is any number that stands for a function, such as an address.
pub trait Vm {
    /// Called once for each function, until `code_freed`.
    fn describe(&self, code: usize) -> Name<'_>;

    /// Passes each frame of the running coroutine to `visit`, innermost first, while that is true.
    fn stack(&self, visit: &mut dyn FnMut(Frame) -> bool);

    /// Prints operand `index`; `None` after the last. `out` fails once it has all that will be
    /// shown, which ends the printing of a huge or cyclic value.
    fn value(&self, index: usize, out: &mut dyn fmt::Write) -> Option<fmt::Result> {
        None
    }
}

/// Describes the VM to the tracer. Use it once in a program.
macro_rules! define {
    (name: $name:expr, version: $version:expr, ops: [$($op:expr),* $(,)?],
     reasons: [$($reason:expr),* $(,)?] $(, exit_note: $note:expr)? $(,)?) => {
        const _: () = {
            #[repr(C)]
            struct Table(*const *const u8, usize);
            #[repr(C)]
            struct Description(*const u8, *const u8, Table, Table, [*const u8; 3], *const u8);
            unsafe impl Sync for Description {}
            const OPS: &[*const u8] = &[$(concat!($op, "\0").as_ptr()),*];
            const REASONS: &[*const u8] = &[$(concat!($reason, "\0").as_ptr()),*];
            #[no_mangle]
            #[used]
            static VMSCOPE_RS_VM: Description = Description(
                concat!($name, "\0").as_ptr(),
                concat!($version, "\0").as_ptr(),
                Table(OPS.as_ptr(), OPS.len()),
                Table(REASONS.as_ptr(), REASONS.len()),
                ["\0".as_ptr(); 3], // the tracer asks only whether there are callbacks
                concat!($($note,)? "\0").as_ptr(),
            );
        };
    };
}
pub(crate) use define;

/// Makes the call if any of the probes is attached.
macro_rules! when {
    ($($probe:ident)|+ => $call:expr) => {{
        #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_os = "linux", not(vmscope_disable)))]
        if $(sdk::on(sdk::$probe))|+ {
            $call
        }
    }};
}

/// Before each opcode; `op` is below 1024.
#[inline(always)]
pub fn op(op: u32) {
    when!(ANY_OP => sdk::op(op, None));
}

/// The same, for `ops --by function`, `stacks` and `trace --ops` too.
#[inline(always)]
pub fn op_at(op: u32, vm: &dyn Vm, code: usize, offset: u32) {
    when!(ANY_OP => sdk::op(op, Some((vm, code, offset))));
}

/// `level` is any number that is greater in a callee than in its caller. This first leaves every
/// frame from `level` inwards, so a tail call needs no `leave`. A frame with no argument is a thunk.
#[inline(always)]
pub fn enter(vm: &dyn Vm, code: usize, level: u32, argc: usize) {
    when!(FRAMES => sdk::enter(vm, code, level, argc));
}

/// Leaves every frame from `level` inwards: an exception's handler gives its own level plus one.
#[inline(always)]
pub fn leave(level: u32) {
    when!(FRAMES => sdk::emit(level, sdk::LEAVE));
}

/// For a builtin, which runs no opcode. It must be on `Vm::stack` during both of these hooks.
#[inline(always)]
pub fn builtin_enter(vm: &dyn Vm, code: usize, level: u32, argc: usize) {
    when!(SAMPLE => sdk::builtin_edge(vm, false));
    enter(vm, code, level, argc);
}

#[inline(always)]
pub fn builtin_leave(vm: &dyn Vm, level: u32) {
    when!(SAMPLE => sdk::builtin_edge(vm, true));
    leave(level);
}

/// Before each run of a coroutine, whose frames `vm` must give.
#[inline(always)]
pub fn resume(vm: &dyn Vm) {
    when!(FRAMES => sdk::resume(vm));
}

/// After each run of a coroutine.
#[inline(always)]
pub fn suspend() {
    when!(FRAMES => sdk::emit(0, sdk::YIELD));
}

/// `reason` and `op` index the lists of `define!`; `address` is in the compiled code, or 0.
#[inline(always)]
pub fn side_exit(vm: &dyn Vm, reason: Option<u16>, op: Option<u16>, address: usize) {
    when!(FRAMES | EXITS => sdk::side_exit(vm, reason, op, address));
}

/// Before the number `code` can come to stand for another function.
#[inline(always)]
pub fn code_freed(code: usize) {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_os = "linux", not(vmscope_disable)))]
    sdk::forget(code);
}

/// Version 1 of the ABI that docs/sdk.md describes.
#[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_os = "linux", not(vmscope_disable)))]
mod sdk {
    use super::{Frame, Name, Vm};
    use std::arch::asm;
    use std::cell::{Cell, UnsafeCell};
    use std::collections::HashMap;
    use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering::*};
    use std::{fmt, ptr};

    // The probes, as masks over words of four 16-bit semaphores.
    const OPS: (usize, u64) = (0, 0xffff);
    const CELLS: (usize, u64) = (0, 0xffff << 16);
    const STEPS: (usize, u64) = (0, 0xffff << 32);
    pub const SAMPLE: (usize, u64) = (0, 0xffff << 48);
    pub const ANY_OP: (usize, u64) = (0, !0);
    pub const FRAMES: (usize, u64) = (1, 0xffff);
    pub const EXITS: (usize, u64) = (1, 0xffff << 16);
    const EAGER: (usize, u64) = (1, 0xffff << 32);
    const FOLLOW: (usize, u64) = (1, 0xffff << 48);
    const ADOPT: (usize, u64) = (2, 0xffff);

    const ENTER: u32 = 0;
    pub const LEAVE: u32 = 1;
    const REENTER: u32 = 2;
    const RESUME: u32 = 3;
    pub const YIELD: u32 = 4;
    const CLOCK: u32 = 5;
    const THREAD: u32 = 6;
    const SIDE_EXIT: u32 = 7;
    const OP: u32 = 8;
    const TEXT: u32 = 9;
    const TEXT_FIRST: u32 = 0x100;
    const TEXT_CUT: u32 = 0x200;

    const FREE: u32 = 0;
    const WILL_WAIT: u32 = 1;
    const WAITING: u32 = 2;
    const GREETED: u32 = 3;

    const NONE: u16 = 0xffff;
    const MAX_OPS: usize = 1024;
    const BATCH: u64 = 1024;
    const OP_BATCH: u64 = 65536;
    const MAX_DEPTH: usize = 4096;
    const MAX_CELLS: usize = 1 << 20;
    const MAX_FUNCTIONS: u64 = (1 << 20) - 1;
    const MAX_NAME: usize = 4096;
    const NAME_BYTES: usize = 64 << 20;
    const MAX_VALUES: usize = 32;
    const VALUE_BYTES: usize = 60;

    /// Only the tracer reads it while its thread has it. It outlives the thread, and is then taken
    /// over by a new one.
    #[repr(C)]
    struct Block {
        next: *mut Block,
        process: *const Process,
        instance: u64,
        index: u32,
        tid: u32,
        written: AtomicU64,
        cells: *const [u64; 2],
        cell_count: AtomicU32,
        depth: u32,
        stack: *const Frame,
        reason: u32,
        op: u32,
        address: usize, // of a side exit; for a sample, the nanoseconds that it stands for
        counts: [u64; MAX_OPS],
        events: [Event; BATCH as usize],
        // Not part of the ABI.
        frames: Vec<Frame>,
        cell_store: Vec<u64>,
        cell_index: HashMap<u64, usize>,
        previous_op: u32,
        until_fold: u64,
        sampling: Sampling,
    }

    #[derive(Default)]
    struct Sampling {
        until_poll: u64,
        in_builtin: bool, // and no opcode has run since it began
        owed: u64,        // the nanoseconds of samples that fell due among opcodes
        due_ns: u64,      // by the thread's CPU time
        due_at: u64,      // by the CPU's counter, and no later
    }

    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Event {
        time: u64,
        level: u32,
        what: u32,
    }

    #[repr(C)]
    struct Process {
        threads: AtomicPtr<Block>,
        names: AtomicPtr<u8>,
        instance: AtomicU64,
        names_size: AtomicU32,
        waiting: AtomicU32,
    }

    /// What the lock guards.
    #[derive(Default)]
    struct Registry {
        names: Vec<u8>,
        by_content: HashMap<Vec<u8>, u32>,
        by_code: HashMap<usize, u32>,
        blocks: Vec<*mut Block>,
        idle: Vec<*mut Block>,
    }

    /// The C library's mutex, because fork handlers must lock and unlock it in separate calls.
    struct Locked(UnsafeCell<[u64; 6]>, UnsafeCell<Option<Registry>>);
    unsafe impl Sync for Locked {}

    extern "C" {
        fn pthread_mutex_lock(mutex: *mut [u64; 6]) -> i32;
        fn pthread_mutex_unlock(mutex: *mut [u64; 6]) -> i32;
        fn pthread_atfork(before: Handler, parent: Handler, child: Handler) -> i32;
        fn syscall(number: i64, ...) -> i64;
    }
    type Handler = extern "C" fn();
    const GETTID: i64 = if cfg!(target_arch = "x86_64") { 186 } else { 178 };
    const CLOCK_GETTIME: i64 = if cfg!(target_arch = "x86_64") { 228 } else { 113 };
    const THREAD_CPU_CLOCK: i64 = 3;

    #[allow(clippy::declare_interior_mutable_const)]
    const ZERO: AtomicU64 = AtomicU64::new(0);

    #[no_mangle]
    #[used]
    #[link_section = ".probes"]
    static VMSCOPE_RS_RAISED: [AtomicU64; 3] = [ZERO; 3];
    #[no_mangle]
    #[used]
    static VMSCOPE_RS_PROCESS: Process = Process {
        threads: AtomicPtr::new(ptr::null_mut()),
        names: AtomicPtr::new(ptr::null_mut()),
        instance: ZERO,
        names_size: AtomicU32::new(0),
        waiting: AtomicU32::new(FREE),
    };
    use self::VMSCOPE_RS_PROCESS as PROCESS;

    static REGISTRY: Locked = Locked(UnsafeCell::new([0; 6]), UnsafeCell::new(None));
    /// In front of `by_code`: a tag in the upper 44 bits, and a function's number in the lower 20.
    static KNOWN: [AtomicU64; 1 << 16] = [ZERO; 1 << 16];
    static HAS_NAMES: AtomicBool = AtomicBool::new(false);

    #[used]
    #[link_section = ".init_array"]
    static START: Handler = start;
    #[used]
    #[link_section = ".fini_array"]
    static FINISH: Handler = finish;

    struct ThreadEnd;

    thread_local! {
        static OWN: Cell<*mut Block> = const { Cell::new(ptr::null_mut()) };
        static THREAD_END: ThreadEnd = ThreadEnd;
    }

    /// A standard USDT site, whose one argument is where a function has its first.
    macro_rules! site {
        ($probe:literal, $semaphore:literal, $spelt:literal, $register:tt, $argument:expr) => {
            unsafe {
                asm!(
                    "990: nop",
                    ".pushsection .note.stapsdt, \"?\", \"note\"",
                    ".balign 4",
                    ".4byte 8, 992f - 991f, 3",
                    ".asciz \"stapsdt\"",
                    "991: .8byte 990b, 0",
                    concat!(".8byte VMSCOPE_RS_RAISED + 2 * ", $semaphore),
                    concat!(".asciz \"vmscope\", \"", $probe, "\", \"8@", $spelt, "\""),
                    "992: .balign 4",
                    ".popsection",
                    in($register) $argument,
                    options(nostack, preserves_flags),
                )
            }
        };
    }

    #[cfg(target_arch = "x86_64")]
    macro_rules! fire {
        ($probe:tt, $semaphore:tt, $argument:expr) => { site!($probe, $semaphore, "%rdi", "rdi", $argument) };
    }

    #[cfg(target_arch = "aarch64")]
    macro_rules! fire {
        ($probe:tt, $semaphore:tt, $argument:expr) => { site!($probe, $semaphore, "x0", "x0", $argument) };
    }

    #[inline(always)]
    pub fn on((word, mask): (usize, u64)) -> bool {
        // Volatile, since only the kernel writes it.
        unsafe { ptr::read_volatile(VMSCOPE_RS_RAISED.as_ptr().add(word).cast::<u64>()) & mask != 0 }
    }

    #[cfg(target_arch = "x86_64")]
    fn clock() -> u64 {
        unsafe { std::arch::x86_64::_rdtsc() }
    }

    /// The virtual counter. Without the barrier, two reads could pass each other.
    #[cfg(target_arch = "aarch64")]
    fn clock() -> u64 {
        let ticks;
        unsafe { asm!("isb", "mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags)) };
        ticks
    }

    fn scatter(value: u64) -> u64 {
        value.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    extern "C" fn lock() {
        unsafe { pthread_mutex_lock(REGISTRY.0.get()) };
    }

    extern "C" fn unlock() {
        unsafe { pthread_mutex_unlock(REGISTRY.0.get()) };
    }

    /// `change` runs none of the VM's code.
    fn with_registry<T>(change: impl FnOnce(&mut Registry) -> T) -> T {
        lock();
        let result = change(unsafe { &mut *REGISTRY.1.get() }.get_or_insert_with(Default::default));
        unlock();
        result
    }

    // ---- A thread's block ----

    #[inline(never)]
    fn fire_frames(block: *const Block) {
        fire!("frames", 4, block);
    }

    #[inline(never)]
    fn fold(block: *const Block) {
        fire!("ops", 0, block);
        fire!("cells", 1, block);
    }

    impl Block {
        fn create(index: usize) -> *mut Block {
            let block = Box::into_raw(Box::new(Block {
                next: PROCESS.threads.load(Relaxed),
                process: &PROCESS,
                instance: PROCESS.instance.load(Relaxed),
                index: index as u32,
                tid: 0,
                written: ZERO,
                cells: ptr::null(),
                cell_count: AtomicU32::new(0),
                depth: 0,
                stack: ptr::null(),
                reason: 0,
                op: 0,
                address: 0,
                counts: [0; MAX_OPS],
                events: [Event { time: 0, level: 0, what: 0 }; BATCH as usize],
                frames: Vec::new(),
                cell_store: Vec::new(),
                cell_index: HashMap::new(),
                previous_op: 0,
                until_fold: 0,
                sampling: Sampling::default(),
            }));
            PROCESS.threads.store(block, Release);
            block
        }

        /// A full buffer goes to BPF. The next one starts with the time, so that this is nobody's.
        #[cold]
        fn flush(&mut self) {
            fire_frames(self);
            if self.written.load(Relaxed) % BATCH == 0 {
                self.put(clock(), 0, CLOCK);
            }
        }

        #[inline]
        fn put(&mut self, time: u64, level: u32, what: u32) {
            let written = self.written.load(Relaxed);
            self.events[(written % BATCH) as usize] = Event { time, level, what };
            self.written.store(written + 1, Release);
            if (written + 1) % BATCH == 0 {
                self.flush();
            }
        }

        #[inline]
        fn emit(&mut self, level: u32, what: u32) {
            self.put(clock(), level, what);
            if on(EAGER) {
                self.flush();
            }
        }

        /// One frame more than the limit tells the tracer that the stack was cut.
        fn capture(&mut self, vm: &dyn Vm, mut skip: usize) {
            let frames = &mut self.frames;
            frames.clear();
            vm.stack(&mut |frame| {
                if skip > 0 {
                    skip -= 1;
                } else if frames.len() <= MAX_DEPTH {
                    frames.push(frame);
                }
                frames.len() <= MAX_DEPTH
            });
            for frame in frames.iter_mut() {
                frame.code = function(vm, frame.code) as usize;
            }
            self.stack = frames.as_ptr();
            self.depth = frames.len() as u32;
        }

        /// A cell is a key and a count. Cell 0 counts the opcodes for which there was no room.
        fn count_cell(&mut self, function: u32, op: u32) {
            let key = u64::from(function) << 32 | u64::from(self.previous_op << 16 | op);
            if self.cell_store.is_empty() {
                self.cell_store = vec![0; 2 * MAX_CELLS];
                self.cells = self.cell_store.as_ptr().cast();
            }
            let fresh = self.cell_index.len() + 1;
            let cell = match self.cell_index.get(&key) {
                Some(&cell) => cell,
                None if fresh == MAX_CELLS => 0,
                None => {
                    self.cell_index.insert(key, fresh);
                    self.cell_store[2 * fresh] = key;
                    self.cell_count.store(fresh as u32 + 1, Release);
                    fresh
                }
            };
            self.cell_store[2 * cell + 1] += 1;
            self.previous_op = op;
            // BPF copies all the cells, so the more there are, the less often it is asked to.
            if self.until_fold == 0 {
                self.until_fold = OP_BATCH + 16 * fresh as u64;
                fold(self);
            }
            self.until_fold -= 1;
        }

        fn put_value(&mut self, value: &Value) {
            let mut flags = TEXT_FIRST | if value.cut { TEXT_CUT } else { 0 };
            for (index, piece) in value.bytes.chunks(12).enumerate() {
                if index > 0 && 12 * index >= value.size {
                    break;
                }
                let mut bytes = [0; 16];
                bytes[..12].copy_from_slice(piece);
                let bits = u128::from_le_bytes(bytes);
                let size = (value.size - 12 * index).min(12) as u32;
                self.put(bits as u64, (bits >> 64) as u32, TEXT | flags | size << 4);
                flags &= !TEXT_FIRST;
            }
        }

        /// An empty value that is cut says that more follow.
        fn step(&mut self, op: u32, place: Place) {
            self.put(clock(), place.map_or(0, |place| place.2), OP | op << 4);
            for index in 0..=MAX_VALUES {
                let mut value = Value { bytes: [0; VALUE_BYTES], size: 0, cut: false };
                if place.and_then(|place| place.0.value(index, &mut value)).is_none() {
                    break;
                }
                if index == MAX_VALUES {
                    value = Value { size: 0, cut: true, ..value };
                }
                self.put_value(&value);
            }
            self.emit(0, CLOCK);
        }
    }

    struct Value {
        bytes: [u8; VALUE_BYTES],
        size: usize,
        cut: bool,
    }

    impl fmt::Write for Value {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let part = if self.cut { "" } else { prefix(text, VALUE_BYTES - self.size) };
            self.bytes[self.size..][..part.len()].copy_from_slice(part.as_bytes());
            self.size += part.len();
            self.cut |= part.len() < text.len();
            if self.cut {
                return Err(fmt::Error);
            }
            Ok(())
        }
    }

    /// The whole characters that fit in `size` bytes.
    fn prefix(text: &str, size: usize) -> &str {
        let end = (0..=size.min(text.len())).rev().find(|&end| text.is_char_boundary(end));
        &text[..end.unwrap_or(0)]
    }

    #[cold]
    fn claim_block() -> *mut Block {
        let block = with_registry(|registry| {
            registry.idle.pop().unwrap_or_else(|| {
                let block = Block::create(registry.blocks.len());
                registry.blocks.push(block);
                block
            })
        });
        let fresh = unsafe { &mut *block };
        fresh.tid = unsafe { syscall(GETTID) } as u32;
        fresh.previous_op = NONE.into();
        fresh.sampling = Sampling::default();
        fresh.put(clock(), 0, THREAD);
        OWN.with(|own| own.set(block));
        // This fails in a thread that is already ending, whose block then stays its own.
        THREAD_END.try_with(|_| ()).ok();
        block
    }

    /// No hook runs inside another, so there is one such reference at a time.
    #[inline]
    fn own_block<'a>() -> &'a mut Block {
        let block = OWN.with(Cell::get);
        unsafe { &mut *if block.is_null() { claim_block() } else { block } }
    }

    impl Drop for ThreadEnd {
        fn drop(&mut self) {
            if let Some(block) = unsafe { OWN.with(|own| own.replace(ptr::null_mut())).as_mut() } {
                if on(FRAMES) {
                    block.put(clock(), 0, THREAD);
                    block.flush();
                }
                fold(block);
                with_registry(|registry| registry.idle.push(block));
            }
        }
    }

    // ---- Names. Equal names share one entry, so code that is made and freed takes no more room.

    fn known_slot(code: usize) -> (&'static AtomicU64, u64) {
        let hash = scatter(code as u64);
        (&KNOWN[(hash >> 48) as usize], hash << 21 | 1 << 20)
    }

    fn entry(name: &Name) -> Vec<u8> {
        let shorten = |text: &str| match text.len() > MAX_NAME {
            true => format!("{}...", prefix(text, MAX_NAME - 3)),
            false => text.to_owned(),
        };
        let texts = [shorten(&name.name), shorten(&name.file)];
        let mut entry = [name.line.to_le_bytes(), u32::from(name.builtin).to_le_bytes()].concat();
        entry.extend(texts.iter().flat_map(|text| (text.len() as u16).to_le_bytes()));
        entry.extend(texts.iter().flat_map(|text| text.bytes()));
        entry.resize((entry.len() + 3) & !3, 0);
        entry
    }

    impl Registry {
        /// 0 if there is no room.
        fn intern(&mut self, entry: Vec<u8>) -> u32 {
            let number = self.by_content.len() as u32 + 1;
            if let Some(&known) = self.by_content.get(&entry) {
                return known;
            }
            if u64::from(number) > MAX_FUNCTIONS || self.names.len() + entry.len() > NAME_BYTES {
                return 0;
            }
            // All the room is reserved at once, so the names never move under the tracer.
            self.names.reserve_exact(NAME_BYTES - self.names.len());
            self.names.extend_from_slice(&entry);
            PROCESS.names.store(self.names.as_mut_ptr(), Release);
            PROCESS.names_size.store(self.names.len() as u32, Release);
            self.by_content.insert(entry, number);
            number
        }
    }

    #[cold]
    fn describe(vm: &dyn Vm, code: usize) -> u32 {
        let (slot, tag) = known_slot(code);
        let known = with_registry(|registry| registry.by_code.get(&code).copied());
        let described = known.ok_or_else(|| entry(&vm.describe(code)));
        with_registry(|registry| {
            let number = described.unwrap_or_else(|entry| registry.intern(entry));
            registry.by_code.insert(code, number);
            HAS_NAMES.store(true, Relaxed);
            slot.store(tag | u64::from(number), Relaxed);
            number
        })
    }

    #[inline]
    fn function(vm: &dyn Vm, code: usize) -> u32 {
        let (slot, tag) = known_slot(code);
        match slot.load(Relaxed) ^ tag {
            number @ 0..=MAX_FUNCTIONS => number as u32,
            _ => describe(vm, code),
        }
    }

    /// This runs after the tracer has gone too, or the next one would get stale names.
    #[inline]
    pub fn forget(code: usize) {
        if HAS_NAMES.load(Relaxed) {
            with_registry(|registry| {
                registry.by_code.remove(&code);
                known_slot(code).0.store(0, Relaxed);
            });
        }
    }

    // ---- The hooks ----

    type Place<'a> = Option<(&'a dyn Vm, usize, u32)>;

    #[inline(always)]
    pub fn op(op: u32, place: Place) {
        let op = op.min(MAX_OPS as u32 - 1);
        if on(OPS) {
            let block = own_block();
            block.counts[op as usize] += 1;
            if block.counts[op as usize] % OP_BATCH == 0 {
                fold(block);
            }
        }
        if on((0, !OPS.1)) {
            op_in_detail(op, place);
        }
    }

    #[inline(never)]
    fn op_in_detail(op: u32, place: Place) {
        let block = own_block();
        if on(CELLS) {
            block.count_cell(place.map_or(0, |(vm, code, _)| function(vm, code)), op);
        }
        if on(STEPS) {
            block.step(op, place);
        }
        if let (true, Some((vm, ..))) = (on(SAMPLE), place) {
            let sampling = &mut block.sampling;
            sampling.in_builtin = false;
            sampling.until_poll = sampling.until_poll.saturating_sub(1);
            if sampling.until_poll == 0 {
                sampling.until_poll = 512 + (scatter(clock()) >> 55);
                let ns = std::mem::take(&mut sampling.owed) + sampling.overdue().0;
                if ns > 0 {
                    offer_stack(block, vm, 0, ns);
                }
            }
        }
    }

    /// BPF cannot walk an unknown VM's frames. So the VM offers its stack about once in a
    /// millisecond of its CPU time, and says how much of that time the stack stands for.
    #[inline(never)]
    fn offer_stack(block: &mut Block, vm: &dyn Vm, skip: usize, ns: u64) {
        block.capture(vm, skip);
        block.address = ns as usize;
        fire!("sample", 3, block as *const Block);
    }

    impl Sampling {
        /// The nanoseconds that the samples which have fallen due stand for, or 0; and how long ago
        /// the first did. Each is timed from the one before, however late that was taken: else the
        /// code that follows a long builtin would never get one. The CPU's counter is cheaper to
        /// read, and since it counts over once a nanosecond it says when it is too early to ask.
        fn overdue(&mut self) -> (u64, u64) {
            if clock() < self.due_at {
                return (0, 0);
            }
            let mut time = [0u64; 2];
            unsafe { syscall(CLOCK_GETTIME, THREAD_CPU_CLOCK, time.as_mut_ptr()) };
            let used = time[0] * 1_000_000_000 + time[1];
            let forked = self.due_ns > used + (1 << 21); // which resets the time
            let first = if forked { used } else { self.due_ns };
            let late = used.saturating_sub(first);
            self.due_ns = first + (late >> 24 << 24);
            while self.due_ns <= used {
                self.due_ns += 400_000 + (scatter(self.due_ns) >> 44);
            }
            self.due_at = clock() + (self.due_ns - used) + 4096;
            (self.due_ns - first, late)
        }
    }

    /// A sample that fell due among opcodes is left to the next poll: taken here, it would favour
    /// the code that calls builtins. One that is long overdue cannot have.
    #[inline(never)]
    pub fn builtin_edge(vm: &dyn Vm, leaving: bool) {
        let block = own_block();
        let was_in_builtin = std::mem::replace(&mut block.sampling.in_builtin, !leaving);
        let (ns, late) = block.sampling.overdue();
        if ns > 0 && (was_in_builtin || late > 50_000) {
            // Before its start, the time was its caller's.
            offer_stack(block, vm, !leaving as _, ns);
        } else {
            block.sampling.owed += ns;
        }
    }

    #[inline(never)]
    pub fn emit(level: u32, what: u32) {
        own_block().emit(level, what);
    }

    #[inline(never)]
    pub fn enter(vm: &dyn Vm, code: usize, level: u32, argc: usize) {
        own_block().emit(level, ENTER | (argc.min(254) as u32) << 4 | function(vm, code) << 12);
    }

    /// The coroutine's frames go back on top of the resumer's.
    #[inline(never)]
    pub fn resume(vm: &dyn Vm) {
        let (block, time) = (own_block(), clock());
        block.put(time, 0, RESUME);
        block.capture(vm, 0);
        for index in (0..block.frames.len()).rev() {
            let frame = block.frames[index];
            block.put(time, frame.level, REENTER | (frame.code as u32) << 12);
        }
        block.emit(0, CLOCK);
    }

    #[inline(never)]
    pub fn side_exit(vm: &dyn Vm, reason: Option<u16>, op: Option<u16>, address: usize) {
        let block = own_block();
        block.reason = reason.unwrap_or(NONE).into();
        block.op = op.unwrap_or(NONE).into();
        block.address = address;
        if on(FRAMES) {
            block.emit(block.reason << 16 | block.op, SIDE_EXIT);
        }
        if on(EXITS) {
            block.capture(vm, 0);
            fire!("exits", 5, block as *const Block);
        }
    }

    // ---- The life of the process ----

    /// A tracer that follows a fork, or launched us through a wrapper, needs a moment to attach. It
    /// says that it has by raising `adopt` and lowering it again. Without it, go on after 2 seconds.
    fn await_tracer() {
        PROCESS.waiting.store(WAITING, Release);
        for _ in 0..2000 {
            if on(ADOPT) {
                PROCESS.waiting.store(GREETED, Release);
            } else if PROCESS.waiting.load(Relaxed) == GREETED {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        PROCESS.waiting.store(FREE, Release);
    }

    /// Whenever any probe is detached, the kernel lowers the semaphores of children that have no
    /// tracer yet. So the parent looks at `follow`, and the child waits before it runs any hook.
    extern "C" fn before_fork() {
        lock();
        PROCESS.waiting.store(if on(FOLLOW) { WILL_WAIT } else { FREE }, Release);
    }

    extern "C" fn in_parent() {
        PROCESS.waiting.store(FREE, Release);
        unlock();
    }

    extern "C" fn in_child() {
        unlock();
        with_registry(|registry| registry.idle.clone_from(&registry.blocks));
        OWN.with(|own| own.set(ptr::null_mut()));
        if PROCESS.waiting.load(Relaxed) == WILL_WAIT {
            await_tracer();
        }
    }

    /// The note holds the ABI's version, and the offsets from itself to the VM and to the process.
    extern "C" fn start() {
        unsafe {
            asm!(
                ".hidden VMSCOPE_RS_VM, VMSCOPE_RS_PROCESS, VMSCOPE_RS_RAISED",
                ".pushsection .note.vmscope, \"a\", \"note\"",
                ".balign 4",
                ".4byte 8, 12, 1",
                ".asciz \"vmscope\"",
                "993: .4byte 1, VMSCOPE_RS_VM - 993b, VMSCOPE_RS_PROCESS - 993b",
                ".popsection",
                options(nostack, preserves_flags),
            );
            pthread_atfork(before_fork, in_parent, in_child);
        }
        PROCESS.instance.store(clock(), Release);
        if std::env::var("VMSCOPE_AWAIT") == Ok(std::process::id().to_string()) {
            await_tracer();
        }
    }

    /// Hands BPF every partial batch, and says so: a tracer that misses this knows that it may lack
    /// some. The last four sites are only there to own a semaphore.
    extern "C" fn finish() {
        let mut block = PROCESS.threads.load(Acquire);
        while !block.is_null() {
            fold(block);
            fire_frames(block);
            block = unsafe { ptr::addr_of!((*block).next).read() };
        }
        fire!("finish", 9, &PROCESS);
        fire!("steps", 2, &PROCESS);
        fire!("eager", 6, &PROCESS);
        fire!("follow", 7, &PROCESS);
        fire!("adopt", 8, &PROCESS);
    }
}
