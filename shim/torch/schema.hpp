// What the adapter needs to know about an operator, worked out once from its schema and its rule.
#ifndef OPSUM_SHIM_TORCH_SCHEMA_HPP
#define OPSUM_SHIM_TORCH_SCHEMA_HPP

#include "shim/torch/host.hpp"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include <array>
#include <cstring>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace opsum {

// PyTorch passes these as plain integers.
enum class Spelling { plain, dtype, layout, memory_format };

struct Parameter {
    std::string name;
    Spelling spelling = Spelling::plain;
    bool holds_tensors = false, read = true, written = false, written_by_rule = false;
    bool is_out = false;
    uint32_t flags = 0; // enum operand_flag, as an output
};

struct Schema {
    std::string name, overload;
    std::vector<Parameter> arguments, results;
    uint32_t traits = 0, rule_flags = 0;
    // The positions of these arguments. `dropout` is a probability, in an op that is tagged as
    // random.
    int beta = -1, train = -1, non_blocking = -1, dropout = -1;
    bool has_generator = false, names_a_backend = false, multiplies_matrices = false;
    bool calls_nothing_of_note = false; // nothing random or collective, and no choice of backend
    bool returns_argument = false;      // its one result is a tensor that it was given to write to
    bool composite = false, has_cpu_kernel = false, has_cuda_kernel = false;
    c10::DispatchKeySet autocast_keys;

    bool has_kernel(c10::DispatchKey key) const {
        auto handle = c10::Dispatcher::singleton().findOp({name, overload});
        return handle && handle->hasKernelForDispatchKey(key);
    }
};

inline bool mentions(const c10::Type &type, c10::TypeKind kind) {
    for (const auto &inner : type.containedTypes()) {
        if (mentions(*inner, kind)) {
            return true;
        }
    }
    return type.kind() == kind;
}

inline bool is_written(const c10::AliasInfo *alias) {
    return alias && (alias->isWrite() ||
                     (!alias->containedTypes().empty() && alias->containedTypes()[0].isWrite()));
}

inline Parameter describe_parameter(const c10::Argument &argument, std::string name,
                                    const op_rule &rule) {
    auto listed = [&](const char *list) { return host->rule_lists(list, name.c_str()); };
    Parameter parameter;
    parameter.holds_tensors = mentions(*argument.type(), c10::TypeKind::TensorType);
    parameter.is_out = argument.is_out();
    parameter.read = !argument.is_out() && !listed(rule.unread);
    parameter.written = is_written(argument.alias_info());
    parameter.written_by_rule = listed(rule.writes);
    parameter.flags = (listed(rule.uninitialized) ? OPERAND_UNINITIALIZED : 0) |
                      (rule.flags & RULE_PARTIAL ? OPERAND_PARTIAL : 0) |
                      (rule.flags & RULE_ADOPTS ? OPERAND_ADOPTED : 0) |
                      (rule.traits & OP_ALLOCATES ? OPERAND_FRESH : 0) |
                      (rule.traits & OP_COLLECTIVE ? OPERAND_PENDING : 0);
    if (mentions(*argument.real_type(), c10::TypeKind::ScalarTypeType)) {
        parameter.spelling = Spelling::dtype;
    } else if (mentions(*argument.real_type(), c10::TypeKind::LayoutType)) {
        parameter.spelling = Spelling::layout;
    } else if (mentions(*argument.real_type(), c10::TypeKind::MemoryFormatType)) {
        parameter.spelling = Spelling::memory_format;
    }
    parameter.name = std::move(name);
    return parameter;
}

inline void describe_signature(Schema &schema, const c10::FunctionSchema &declared) {
    const op_rule &rule = *host->rule_for(schema.name.c_str());
    schema.traits = rule.traits;
    schema.rule_flags = rule.flags;
    bool writes = false;
    for (const c10::Argument &argument : declared.arguments()) {
        auto position = static_cast<int>(schema.arguments.size());
        schema.arguments.push_back(describe_parameter(argument, argument.name(), rule));
        if (schema.arguments.back().written) {
            writes = true;
        }
        if (mentions(*argument.type(), c10::TypeKind::GeneratorType)) {
            schema.has_generator = true;
        }
        if (rule.flags & RULE_BETA && argument.name() == "beta") {
            schema.beta = position;
        }
        if (argument.name() == "train") {
            schema.train = position;
        }
        if (argument.name() == "non_blocking") {
            schema.non_blocking = position;
        }
    }
    bool only_views = !declared.returns().empty() && !writes;
    for (const c10::Argument &result : declared.returns()) {
        std::string number =
            declared.returns().size() > 1 ? std::to_string(schema.results.size()) : "";
        schema.results.push_back(describe_parameter(
            result, result.name().empty() ? "result" + number : result.name(), rule));
        if (result.alias_info() == nullptr) {
            only_views = false;
        }
    }
    schema.returns_argument = schema.results.size() == 1 && schema.results[0].written &&
                              host->rule_lists("aten::*", schema.name.c_str());
    schema.traits |= (only_views ? OP_VIEW : 0) | (schema.has_generator ? OP_RANDOM : 0);
}

// PyTorch 1.13 has no such tag, and gets the second form.
template <typename Tag = at::Tag>
auto is_pointwise(const Schema &schema, int) -> decltype(Tag::pointwise, bool()) {
    auto handle = c10::Dispatcher::singleton().findOp({schema.name, schema.overload});
    return handle && handle->hasTag(Tag::pointwise);
}
inline bool is_pointwise(const Schema &, long) { return false; }

// On a GPU such an op draws from the default generator without calling another op.
inline void find_dropout(Schema &schema) {
    auto handle = c10::Dispatcher::singleton().findOp({schema.name, schema.overload});
    if (!handle || !handle->hasTag(at::Tag::nondeterministic_seeded)) {
        return;
    }
    for (size_t i = 0; i < schema.arguments.size(); i++) {
        if (host->rule_lists("p dropout dropout_p", schema.arguments[i].name.c_str())) {
            schema.dropout = static_cast<int>(i);
        }
    }
}

inline void describe_kernels(Schema &schema) {
    using Key = c10::DispatchKey;
    find_dropout(schema);
    schema.composite = schema.has_kernel(Key::CompositeImplicitAutograd) &&
                       !schema.has_kernel(Key::CompositeExplicitAutograd) &&
                       !schema.has_kernel(Key::CompositeExplicitAutogradNonFunctional);
    schema.has_cpu_kernel = schema.has_kernel(Key::CPU);
    schema.has_cuda_kernel = schema.has_kernel(Key::CUDA);
    for (Key key : {Key::AutocastCPU, Key::AutocastCUDA}) {
        if (schema.has_kernel(key)) {
            schema.autocast_keys = schema.autocast_keys.add(key);
        }
    }
    schema.calls_nothing_of_note =
        host->rule_lists("aten::*", schema.name.c_str()) &&
        (schema.traits & (OP_VIEW | OP_ALLOCATES) || is_pointwise(schema, 0));
    schema.multiplies_matrices =
        host->rule_lists("aten::*mm aten::*mm_* aten::*mv", schema.name.c_str());
    schema.names_a_backend =
        host->rule_lists("*::*mkldnn* *::*cudnn* *::*miopen* *::*slow_* *::*nnpack* *::*depthwise*",
                         schema.name.c_str());
}

// One for each thread, so that it needs no lock, not even across a fork.
class SchemaCache {
  public:
    // NULL for a record that is not an operator's.
    const Schema *find(const at::RecordFunction &record) {
        // An operator's name lives in its schema. A library can be unloaded, so check it too.
        const char *name = record.name();
        Recent &recent = recents[reinterpret_cast<uintptr_t>(name) * 0x9E3779B97F4A7C15U >> 56];
        if (recent.name != name) {
            auto known = by_address.find(name);
            recent = {name, known == by_address.end() ? nullptr : known->second};
        }
        if (recent.schema && std::strcmp(recent.schema->name.c_str(), name) == 0 &&
            recent.schema->arguments.size() == record.num_inputs()) {
            return recent.schema;
        }
        auto declared = record.operator_schema();
        if (!declared) {
            return nullptr;
        }
        return recent.schema = by_address[name] = learn(*declared);
    }

  private:
    struct Recent {
        const char *name;
        const Schema *schema;
    };

    std::array<Recent, 256> recents{};
    std::unordered_map<const char *, const Schema *> by_address;
    std::vector<std::unique_ptr<Schema>> owned;

    RARE const Schema *learn(const c10::FunctionSchema &declared) {
        auto schema = std::make_unique<Schema>();
        schema->name = declared.name();
        schema->overload = declared.overload_name();
        describe_signature(*schema, declared);
        describe_kernels(*schema);
        owned.push_back(std::move(schema));
        return owned.back().get();
    }
};

} // namespace opsum

#endif
