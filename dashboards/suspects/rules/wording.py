"""The reasons, each a sentence about one commit."""

from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.suspects.rules.nearness import Nearness
from dashboards.suspects.rules.terms import Role, Sighting
from dashboards.verdicts.differences.sentence import SHORT_SHA
from dashboards.verdicts.differences.types import PackageChange
from ingest.parsers.diffs import MAX_FILES, ChangedFile

THE_ERROR = Text("the error", "错误信息")
THE_BENCHMARK = Text("the benchmark's name", "基准测试名称")
THE_PARAMETER = Text("the failing test's parameter", "失败测试的参数")

NO_LINK = Text("Its files hold no clue.", "其改动的文件与此没有关联。")
NO_FILES = Text("GitHub lists no file for it.", "GitHub 未列出它改动的文件。")
MANY_FILES = Text(
    f"Its first {MAX_FILES} files hold no clue; the rest were not looked at.",
    f"前 {MAX_FILES} 个文件与此没有关联，其余文件未查看。",
)
NOT_LOOKED_AT = Text("Its files were not looked at.", "未查看它改动的文件。")
NOT_YET = Text("Its files have not been looked at yet.", "尚未查看它改动的文件。")
NO_LINK_AROUND = Text(
    "Its own files were not looked at, since the changes around it hold no clue.",
    "其前后的整体改动与此没有关联，因此未单独查看它的文件。",
)
DOCUMENTS = Text("It touched only documents.", "它只改动了文档。")
COSMETIC = Text("It changed only comments, docstrings or blank lines.", "它只改动了注释、文档字符串或空行。")
DOCUMENTS_AROUND = Text(
    "The commits around it, taken together, change only documents or comments.",
    "其前后的提交合起来只改动了文档或注释。",
)
DOCUMENTS_BY_TITLE = Text(
    "Its files were not looked at, but its title speaks of documents.", "未查看它的文件，但其标题表明改动的是文档。"
)
DOCUMENTS_BUILT = Text("It touched documents, which this job seems to build.", "它改动了文档，而该作业似乎会构建文档。")
DOCUMENTS_CHECKED = Text(
    "It touched only documents, which this job may check.", "它只改动了文档，该作业可能会检查文档。"
)
OTHER_WORKFLOWS = Text(
    "It touched only workflows that this one does not call.", "它只改动了本工作流未调用的其他工作流。"
)
OTHER_TESTS = Text("It touched only other tests.", "它只改动了其他测试。")
MERGE = Text("It merges commits that are listed themselves.", "它合并的提交已单独列出。")
ONLY_ONE_LEFT = Text("Other runs rule out every other commit.", "其他运行排除了其余所有提交。")
ONLY_LIKELY_ONE = Text("The other commits are unlikely.", "其余提交的可能性都很小。")
ALL_THAT_CHANGED = Text(
    "It touched a file of the failure, and nothing else is known to have changed.",
    "它改动了与失败相关的文件，且没有其他已知的变动。",
)
STRIKES_ANYWHERE = Text("But such an error can strike anywhere.", "但此类错误可能出现在任何位置。")

FAILED_CODE = Text("the code that failed", "出错的代码")
OUTER_CALL = Text("a call that led to the error", "通向该错误的一处调用")
WHAT_IT_RUNS = Text("the part that was run", "所运行的部分")


def joined(*sentences: Text) -> Text:
    return Text(" ".join(each.en for each in sentences if each), "".join(each.zh for each in sentences))


def _touched(path: str, english: str, chinese: str) -> Text:
    return Text(f"It touched {path}, {english}.", f"它改动了 {path}，{chinese}。")


def in_traceback(file: ChangedFile, path: str, role: Role, is_raise: bool, is_sure: bool) -> Text:
    verb = Text("touched", "改动")
    if file.is_removed:
        verb = Text("deleted", "删除")
    elif path == file.former_path:
        verb = Text("renamed", "重命名")

    if not is_sure:
        where = Text("which may be the file of that name in the failure", "它可能就是报错中的同名文件")
    elif role == Role.MESSAGE:
        where = Text("which the error names", "错误信息提到了该文件")
    elif is_raise:
        where = Text("where the error arose", "错误正是出自该文件")
    else:
        where = Text("which is in the traceback", "该文件出现在报错堆栈中")
    return Text(f"It {verb.en} {path}, {where.en}.", f"它{verb.zh}了 {path}，{where.zh}。")


def placed(why: Text, near: Nearness, what: Text) -> Text:
    places = {
        Nearness.INSIDE: Text(f"The change is in or beside {what.en}.", f"改动位于{what.zh}之中或紧邻之处。"),
        Nearness.NEAR: Text(f"The change is near {what.en}.", f"改动靠近{what.zh}。"),
        Nearness.ELSEWHERE: Text("But the change is elsewhere in the file.", "但改动位于文件的其他位置。"),
    }
    return joined(why, places[near]) if near in places else why


def removes_file(file: ChangedFile, path: str) -> Text:
    verb = Text("deleted", "删除") if file.is_removed else Text("renamed", "重命名")
    return Text(
        f"It {verb.en} {path}, which the error says is missing.", f"它{verb.zh}了 {path}，错误信息称该文件不存在。"
    )


def undefines(path: str, name: str) -> Text:
    return Text(
        f"In {path} it removed the definition of “{name}”, which the error says is missing.",
        f"它删除了 {path} 中“{name}”的定义，错误信息称该名称不存在。",
    )


def deletes_name(path: str, name: str) -> Text:
    return Text(
        f"From {path} it deleted a line with “{name}”, which the error says is missing there.",
        f"它删除了 {path} 中含有“{name}”的行，错误信息称该模块中没有这个名称。",
    )


def adds_line(path: str, line: int) -> Text:
    return Text(
        f"It added line {line} of {path}, where the error arose.", f"它新增了 {path} 第 {line} 行，错误正是出自该行。"
    )


def own_file(path: str, is_benchmark: bool, is_sure: bool) -> Text:
    whose = Text("the benchmark's", "该基准测试") if is_benchmark else Text("the failing test's", "失败的测试")
    if is_sure:
        return _touched(path, f"{whose.en} file", f"即{whose.zh}所在的文件")
    return _touched(path, f"which may be {whose.en} file", f"可能是{whose.zh}所在的文件")


def fixtures(path: str) -> Text:
    return _touched(path, "whose fixtures the test can use", "该测试可能用到其中的 fixture")


def namesake(path: str, is_benchmark: bool) -> Text:
    return _touched(
        path, f"after which the {'benchmark' if is_benchmark else 'test'}'s file is named", "测试文件与它同名"
    )


def named_as_parameter(path: str) -> Text:
    return _touched(path, "whose name is the failing test's parameter", "其名称正是失败测试的参数")


def same_area(path: str) -> Text:
    return _touched(path, "in a folder named like the test's folder or file", "其所在目录与测试的目录或文件同名")


def patch_has(path: str, name: str, is_added: bool, is_removed: bool, source: Text) -> Text:
    verb = Text("adds", "新增") if is_added else Text("removes", "删除")
    if is_added and is_removed:
        verb = Text("changes", "修改")
    return Text(
        f"In {path} it {verb.en} a line with “{name}”, which is in {source.en}.",
        f"它在 {path} 中{verb.zh}了含有“{name}”的行，{source.zh}中有这个名称。",
    )


def path_has(path: str, name: str, source: Text) -> Text:
    return _touched(path, f"and “{name}” is in {source.en}", f"{source.zh}中有“{name}”")


def title_has(name: str, source: Text) -> Text:
    return Text(f"Its title has “{name}”, which is in {source.en}.", f"其标题含有“{name}”，{source.zh}中有这个名称。")


def title_has_package(name: str) -> Text:
    return Text(f"Its title names {name}, whose version changed.", f"其标题提到了版本有变的 {name}。")


def this_workflow(path: str) -> Text:
    return _touched(path, "this workflow's file", "即本工作流的文件")


def failed_script(path: str) -> Text:
    return _touched(path, "which the failed step runs", "失败的步骤会运行该文件")


def run_by_workflow(path: str) -> Text:
    return _touched(path, "which this workflow uses", "本工作流会用到该文件")


def an_action(path: str) -> Text:
    return _touched(path, "an action that this workflow may use", "本工作流可能用到这个 action")


def build_file(path: str) -> Text:
    return _touched(path, "and it is the build that fails", "而失败的正是构建")


def dependencies(path: str) -> Text:
    return _touched(path, "which lists dependencies", "该文件列出了依赖")


def changes_package(path: str, package: PackageChange) -> Text:
    english = f"It changed the line for {package.name} in {path} ({package})"
    chinese = f"它改动了 {path} 中 {package.name} 所在的行，该包的版本随之改变"
    if package.in_traceback:
        return Text(f"{english}, and that package is in the traceback.", f"{chinese}，且出现在报错堆栈中。")
    return Text(f"{english}.", f"{chinese}。")


def lists_package(path: str, name: str) -> Text:
    return Text(
        f"It changed the line for {name} in {path}, and that package is in the traceback.",
        f"它改动了 {path} 中 {name} 所在的行，该包出现在报错堆栈中。",
    )


def among_many(count: int, is_whole: bool) -> Text:
    figure = f"{count:,}" if is_whole else f"{count:,}+"
    return Text(f"But it touched {figure} files, so that says less.", f"但它共改动了 {figure} 个文件，证据因此较弱。")


def one_of_span(count: int, why: Text) -> Text:
    return Text(
        f"Its files were not looked at. Of {words.count(count, 'commit')} around it, one did this: {why.en}",
        f"未查看它的文件。其前后 {count:,} 个提交中有一个符合：{why.zh}",
    )


def on_own_pull(sighting: Sighting, is_benchmark: bool) -> Text:
    what = Text("regression", "性能回退") if is_benchmark else Text("error", "错误")
    english = f"The same {what.en} showed on its pull request, #{sighting.number}"
    chinese = f"同样的{what.zh}曾出现在它的 PR #{sighting.number} 上"
    if not sighting.was_last:
        return Text(f"{english}, though a later run there passed.", f"{chinese}，不过之后的运行通过了。")
    if not sighting.is_before_range:
        return Text(
            f"{english}, though that run may have had it from an earlier commit.",
            f"{chinese}，不过那次运行可能是受更早的提交影响。",
        )
    if not sighting.was_alone:
        return Text(f"{english}, but also elsewhere before it was merged.", f"{chinese}，但合并前也出现在别处。")
    return Text(f"{english}, before it was merged.", f"{chinese}。")


def reverted_by(sha: str) -> Text:
    return Text(
        f"It was reverted by {sha[:SHORT_SHA]}, before the failure.", f"它在失败前已被 {sha[:SHORT_SHA]} 回滚。"
    )


def reverts(sha: str) -> Text:
    return Text(
        f"It only undoes {sha[:SHORT_SHA]}, of the same range.", f"它只是回滚了同一范围内的 {sha[:SHORT_SHA]}。"
    )


def passed_on(sha: str) -> Text:
    short = sha[:SHORT_SHA]
    return Text(f"Another run passed on {short}, which includes it.", f"另一次运行在包含它的 {short} 上通过。")


def passed_elsewhere(sha: str) -> Text:
    short = sha[:SHORT_SHA]
    return Text(
        f"In another job, the test passed on {short}, which includes it.",
        f"该测试在另一作业中于包含它的 {short} 上通过。",
    )


def passed_by_hand(sha: str) -> Text:
    short = sha[:SHORT_SHA]
    return Text(f"A manual run passed on {short}, which includes it.", f"一次手动运行在包含它的 {short} 上通过。")


def failed_by_hand(sha: str) -> Text:
    short = sha[:SHORT_SHA]
    return Text(f"A manual run failed alike on {short}, without it.", f"一次手动运行在不含它的 {short} 上同样失败。")


def failed_on(sha: str) -> Text:
    short = sha[:SHORT_SHA]
    return Text(f"Another run failed alike on {short}, without it.", f"另一次运行在不含它的 {short} 上同样失败。")
