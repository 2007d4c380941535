#include "probe/kernel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/mem.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define PER_CPU_STACK_BYTES 64 /* the least that gets one: BPF_PRIV_STACK_MIN_SIZE */

int kernel_link_uprobes(int program, const struct uprobe_multi *uprobes)
{
	struct {
		uint32_t program, target, attach_type, flags;
		const void *path, *offsets, *semaphores, *cookies;
		uint32_t count, uprobe_flags, pid, unused;
	} attr = {
		.program = program,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = uprobes->path,
		.offsets = uprobes->offsets,
		.semaphores = uprobes->semaphores,
		.cookies = uprobes->cookies,
		.count = uprobes->count,
		.pid = uprobes->pid,
	};
	long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));

	return fd < 0 ? -errno : (int)fd;
}

static const struct bpf_insn empty_program[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						 { .code = BPF_JMP | BPF_EXIT } };

static int load_probe(const struct bpf_insn *code, size_t count, bool uprobe_multi)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = uprobe_multi ? ATTACH_UPROBE_MULTI : 0);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", code, count, &options);
}

/* A kernel with uprobe_multi rejects a directory with EBADF. The fix that made its PID filter
 * cover all threads also made it reject a negative PID before it looks at the path. */
static bool has_sound_uprobe_multi(void)
{
	int program = load_probe(empty_program, ARRAY_SIZE(empty_program), true);
	struct uprobe_multi nowhere = { .path = "/", .offsets = &(unsigned long){ 0 }, .count = 1 };
	bool sound;

	if (program < 0)
		return false;
	sound = kernel_link_uprobes(program, &nowhere) == -EBADF;
	nowhere.pid = -1;
	sound = sound && kernel_link_uprobes(program, &nowhere) == -EINVAL;
	close(program);
	return sound;
}

/* The bytes of machine code for a probe with that much stack and a dead tail call; 0 if refused. */
static uint32_t compiled_size(int16_t stack_bytes, bool uprobe_multi)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_STX | BPF_MEM | BPF_DW,
		  .dst_reg = BPF_REG_10,
		  .off = (int16_t)-stack_bytes },
		{ .code = BPF_JMP | BPF_JEQ | BPF_K, .off = 1 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	int program = load_probe(code, ARRAY_SIZE(code), uprobe_multi);
	struct bpf_prog_info info = { 0 };

	if (program < 0)
		return 0;
	bpf_obj_get_info_by_fd(program, &info, &(uint32_t){ sizeof(info) });
	close(program);
	return info.jited_prog_len;
}

/* Finding a per-CPU stack takes code, which a program with a small stack never has. */
static bool dead_tail_call_keeps_the_stack(bool uprobe_multi)
{
	uint32_t small = compiled_size(8, uprobe_multi);

	return small && small == compiled_size(PER_CPU_STACK_BYTES, uprobe_multi);
}

static bool is_forced(const char *variable, const char *value)
{
	const char *set = getenv(variable);

	return set && !strcasecmp(set, value);
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static void need(struct kernel *kernel, int capability, const char *name)
{
	size_t used = strlen(kernel->missing_rights);

	if (!has_capability(capability) && !has_capability(CAP_SYS_ADMIN))
		snprintf(kernel->missing_rights + used, sizeof(kernel->missing_rights) - used,
			 "%s%s", used ? ", " : "", name);
}

static bool says_it_does_not_preempt(void)
{
	FILE *file = fopen("/sys/kernel/debug/sched/preempt", "re");
	char line[128];
	bool says;

	if (!file)
		return false;
	says = fgets(line, sizeof(line), file) &&
	       (strstr(line, "(none)") || strstr(line, "(voluntary)"));
	fclose(file);
	return says;
}

/* A PREEMPT_DYNAMIC kernel is taken to preempt, unless it shows that it does not. Its command line
 * shows nothing: since 7.0, preempt=none there is rejected. */
static bool may_preempt(void)
{
	struct utsname name;

	uname(&name);
	if (!strstr(name.version, "PREEMPT_DYNAMIC"))
		return strstr(name.version, "PREEMPT");
	return !says_it_does_not_preempt();
}

/* Else a feature whose trial failed for want of a descriptor would be taken for missing. */
static int find_shortage(void)
{
	int program = load_probe(empty_program, ARRAY_SIZE(empty_program), false);

	if (program >= 0)
		close(program);
	return program < 0 && error_is_shortage(program) ? -program : 0;
}

void kernel_inspect(struct kernel *kernel)
{
	*kernel = (struct kernel){ .btf = !access(BTF_PATH, R_OK), .preempts = may_preempt() };
	need(kernel, CAP_BPF, "CAP_BPF");
	need(kernel, CAP_PERFMON, "CAP_PERFMON");
	if (kernel->missing_rights[0])
		return;
	kernel->shortage = find_shortage();
	kernel->uprobe_multi = !is_forced("VMSCOPE_LINKS", "perf") && has_sound_uprobe_multi();
	kernel->needs_live_tail_call = is_forced("VMSCOPE_TAIL_CALL", "live") ||
				       !dead_tail_call_keeps_the_stack(kernel->uprobe_multi);
}

int kernel_check(const struct kernel *kernel, struct error *err)
{
	if (kernel->missing_rights[0])
		return fail_hint(err, -EPERM,
				 "run vmscope with sudo, or give it the capabilities that "
				 "docs/production.md lists",
				 "no permission to load BPF programs: %s missing",
				 kernel->missing_rights);
	if (kernel->shortage)
		return fail_system(err, kernel->shortage, "cannot load a BPF program");
	if (!kernel->btf)
		return fail_hint(
			err, -ENOTSUP,
			"boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, as Debian's are; "
			"in a container, mount /sys",
			"the kernel has no BTF: " BTF_PATH " cannot be read");
	return 0;
}

long kernel_number(const char *path)
{
	FILE *file = fopen(path, "re");
	char text[24];
	long number;

	if (!file)
		return -errno;
	number = fgets(text, sizeof(text), file) ? strtol(text, NULL, 10) : -EIO;
	fclose(file);
	return number;
}

int kernel_open_event(struct perf_event_attr *attr, pid_t tid)
{
	long fd;

	attr->size = sizeof(*attr);
	fd = syscall(SYS_perf_event_open, attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}
