/* What an op of Paddle's C++ API takes and returns. The types of its parameters are in its mangled
 * name; their names, and its results, are in the op's description for the static graph. */
#ifndef OPSUM_SHIM_PADDLE_SIGNATURE_HPP
#define OPSUM_SHIM_PADDLE_SIGNATURE_HPP

#include "shim/support/hooks.hpp"

#include "paddle/fluid/pir/dialect/operator/utils/op_yaml_info_util.h"

#include <algorithm>
#include <cxxabi.h>
#include <string>

namespace opsum {

/* Set once, before any hook runs. */
inline const Linkage *libpaddle;

enum class Type {
    /* Passed as pointers. */
    tensor,
    tensors,
    optional_tensor,
    optional_tensors,
    dense_tensor,
    tensor_to_fill,
    tensors_to_fill,
    text,
    scalar,
    int_array,
    ints,
    longs,
    floats,
    doubles,
    scalars, /* not among the attrs */
    ignored,
    /* Passed as values. */
    boolean,
    int32,
    int64,
    data_type,
    float32,
    float64,
    unknown,
};

inline bool is_input(Type type) { return type <= Type::dense_tensor; }
inline bool is_filled(Type type) {
    return type == Type::tensor_to_fill || type == Type::tensors_to_fill;
}

struct Parameter {
    Type type;
    std::string name;
    bool values_read = true;
};

struct Result {
    std::string name;
    Type type;          /* of one that is returned by value */
    int parameter = -1; /* the argument that holds it instead */
};

inline bool starts_with(std::string_view text, std::string_view start) {
    return text.substr(0, start.size()) == start;
}

inline bool ends_with(std::string_view text, std::string_view end) {
    return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

inline void replace_all(std::string &text, std::string_view old, std::string_view replacement) {
    for (size_t at = 0; (at = text.find(old, at)) != text.npos; at += replacement.size()) {
        text.replace(at, old.size(), replacement);
    }
}

/* Without the namespaces and default arguments that every signature repeats. */
inline std::string demangled(const char *symbol) {
    char *raw = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
    std::string text = raw ? raw : symbol;
    free(raw);
    for (const char *noise : {"[abi:cxx11]", "paddle::", "experimental::", "std::", "__cxx11::"}) {
        replace_all(text, noise, "");
    }
    return text;
}

inline Type type_from_text(std::string_view text) {
    static constexpr std::pair<std::string_view, Type> values[] = {
        {"bool", Type::boolean},
        {"int", Type::int32},
        {"long", Type::int64},
        {"float", Type::float32},
        {"double", Type::float64},
        {"phi::DataType", Type::data_type},
        {"Tensor*", Type::tensor_to_fill}};
    static constexpr std::pair<std::string_view, Type> references[] = {
        {"Tensor", Type::tensor},
        {"vector<Tensor,", Type::tensors},
        {"optional<Tensor>", Type::optional_tensor},
        {"optional<vector<Tensor,", Type::optional_tensors},
        {"basic_string<char,", Type::text},
        {"ScalarBase<Tensor>", Type::scalar},
        {"vector<ScalarBase<phi::DenseTensor>,", Type::scalars},
        {"IntArrayBase<Tensor>", Type::int_array},
        {"vector<int,", Type::ints},
        {"vector<long,", Type::longs},
        {"vector<float,", Type::floats},
        {"vector<double,", Type::doubles}};
    for (auto [name, type] : values) {
        if (text == name) {
            return type;
        }
    }
    if (ends_with(text, "&")) {
        for (auto [start, type] : references) {
            if (starts_with(text, start)) {
                return type;
            }
        }
        return Type::ignored;
    }
    /* Objects with destructors are passed by address. The optional one is `out=`. */
    return starts_with(text, "vector<Tensor*,") ? Type::tensors_to_fill
           : starts_with(text, "optional<")     ? Type::ignored
                                                : Type::unknown;
}

inline std::vector<Parameter> parse_parameters(std::string_view list) {
    std::vector<Parameter> parameters;
    int depth = 0;
    for (size_t at = 0, start = 0; at < list.size(); at++) {
        if (list[at] == '<') {
            depth++;
        } else if (list[at] == '>') {
            depth--;
        }
        if (depth == 0 && at > start && (list[at] == ',' || list[at] == ')')) {
            parameters.push_back({type_from_text(list.substr(start, at - start)),
                                  "arg" + std::to_string(parameters.size())});
            start = at + 2;
        }
    }
    return parameters;
}

struct OpInfo {
    std::vector<paddle::dialect::OpInputInfo> inputs;
    std::vector<paddle::dialect::OpAttributeInfo> attributes;
    std::vector<paddle::dialect::OpOutputInfo> outputs;
    paddle::dialect::OpRunTimeInfo runtime;
    std::string name;
};

inline std::string pascal_case(std::string_view name) {
    std::string text;
    for (size_t i = 0; i < name.size(); i++) {
        bool starts_word = i == 0 || name[i - 1] == '_';
        if (name[i] != '_') {
            text += starts_word && name[i] >= 'a' ? char(name[i] - 'a' + 'A') : name[i];
        }
    }
    return text;
}

/* "add_" is described by Add_Op, and "sparse::add_grad" by AddCooCooGradSpOp. */
inline std::vector<std::string> class_names(const std::string &name) {
    std::string in_place = ends_with(name, "_") ? "_" : "";
    if (!starts_with(name, "sparse::")) {
        return {pascal_case(name) + in_place + "Op"};
    }
    std::string stem = pascal_case(name.substr(strlen("sparse::")));
    std::string grad = ends_with(stem, "Grad") ? "Grad" : "";
    stem.resize(stem.size() - grad.size());
    std::vector<std::string> names;
    for (const char *formats : {"", "Coo", "CooCoo"}) {
        names.push_back((stem + formats).append(grad).append(in_place).append("SpOp"));
    }
    if (grad.empty() && starts_with(stem, "To")) {
        names.push_back(stem == "ToDense" ? "CooToDenseSpOp" : "DenseToCooSpOp");
    }
    return names;
}

inline bool find_op_info(const std::string &name, OpInfo &info) {
    using Tuple = std::tuple<decltype(info.inputs), decltype(info.attributes),
                             decltype(info.outputs), decltype(info.runtime), std::string>;
    for (const std::string &type : class_names(name)) {
        std::string symbol =
            "_ZN6paddle7dialect" + std::to_string(type.size()) + type + "9GetOpInfoB5cxx11Ev";
        if (auto get = (Tuple(*)())libpaddle->find(symbol.c_str())) {
            std::tie(info.inputs, info.attributes, info.outputs, info.runtime, info.name) = get();
            return true;
        }
    }
    return false;
}

struct Signature {
    std::string name;
    std::vector<Parameter> parameters;
    std::vector<Result> results;
    bool returns_in_memory = false; /* at an address that is passed first */
    bool understood = true;

    Signature() = default;

    explicit Signature(const char *symbol) {
        std::string text = demangled(symbol);
        size_t open = text.find('(');
        name = text.substr(0, open);
        if (describe_helper()) {
            return;
        }
        bool all_results = name.find("_intermediate") != name.npos;
        replace_all(name, "_intermediate", "");
        parameters = parse_parameters(std::string_view(text).substr(open + 1));
        OpInfo info;
        bool described = find_op_info(name, info);
        name_inputs(info);
        name_attributes(info);
        if (!list_filled_results(info)) {
            /* Only an op with one result takes `out=` as one tensor. */
            if (!described && ends_with(text, "optional<Tensor*>)")) {
                info.outputs.emplace_back("out", "", false, false);
                described = true;
            }
            understood = described && list_returned_results(info, all_results);
        }
        for (const Parameter &parameter : parameters) {
            understood = understood && parameter.type != Type::unknown;
        }
    }

    int find_parameter(std::string_view wanted) const {
        for (size_t i = 0; i < parameters.size(); i++) {
            if (parameters[i].name == wanted) {
                return int(i);
            }
        }
        return -1;
    }

  private:
    /* What changes tensors without being an op of the API. A method's object comes first. */
    bool describe_helper() {
        if (name == "Tensor::copy_") {
            name = "copy_";
            parameters = {{Type::tensor, "output", false}, {Type::tensor, "x"}};
            results = {{"out", Type::tensor, 0}};
        } else if (name == "Tensor::contiguous" || name == "Trans2Contiguous") {
            Type type = name == "Trans2Contiguous" ? Type::dense_tensor : Type::tensor;
            name = "contiguous";
            parameters = {{type, "x"}};
            results = {{"out", type}};
            returns_in_memory = true;
        } else if (name.find("TensorAdd<") != name.npos) {
            name = "accumulate_";
            parameters = {{Type::tensor, "y"}, {Type::tensor, "x"}};
            results = {{"out", Type::tensor, 1}};
        }
        return !results.empty();
    }

    void name_inputs(const OpInfo &info) {
        auto next = info.inputs.begin();
        for (Parameter &parameter : parameters) {
            if (is_input(parameter.type) && next != info.inputs.end()) {
                parameter.values_read = !next->no_need_buffer;
                parameter.name = next++->name;
            }
        }
    }

    /* The description lists apart, as inputs, the attributes that a tensor may stand in for. The
     * two lists are merged by type. */
    void name_attributes(const OpInfo &info) {
        auto fixed = info.attributes.begin();
        auto flexible = std::find_if(info.inputs.begin(), info.inputs.end(),
                                     [](const auto &input) { return input.is_mutable_attribute; });
        for (Parameter &parameter : parameters) {
            if (is_input(parameter.type) || is_filled(parameter.type)) {
                continue;
            }
            bool has_fixed = fixed != info.attributes.end();
            bool is_object = parameter.type == Type::scalar ||
                             (parameter.type == Type::int_array &&
                              !(has_fixed && ends_with(fixed->type_name, "IntArrayAttribute")));
            if (flexible != info.inputs.end() && (!has_fixed || is_object)) {
                parameter.name = flexible++->name;
            } else if (has_fixed) {
                parameter.name = fixed++->name;
            }
        }
    }

    /* The gradients that grad nodes call return nothing, and fill their last arguments. */
    bool list_filled_results(const OpInfo &info) {
        for (size_t i = 0; i < parameters.size(); i++) {
            if (is_filled(parameters[i].type)) {
                size_t position = results.size();
                results.push_back({position < info.outputs.size()
                                       ? info.outputs[position].name
                                       : "out" + std::to_string(position),
                                   parameters[i].type, int(i)});
            }
        }
        return !results.empty();
    }

    /* One result is returned as it is and several as a tuple; in-place ones as references. */
    bool list_returned_results(const OpInfo &info, bool all_results) {
        for (const auto &output : info.outputs) {
            bool is_list = output.type_name.find("VectorType") != std::string::npos;
            Result result = {output.name, is_list ? Type::tensors : Type::tensor};
            for (const auto &[written, argument] : info.runtime.inplace) {
                if (written == output.name && ends_with(name, "_") &&
                    (result.parameter = find_parameter(argument)) < 0) {
                    return false;
                }
            }
            if (all_results || !output.intermediate || result.parameter >= 0) {
                results.push_back(result);
            }
        }
        returns_in_memory = results.size() > 1 || (!results.empty() && results[0].parameter < 0);
        return true;
    }
};

} // namespace opsum

#endif
