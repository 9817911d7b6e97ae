package org.tensorflow.lite;

import java.io.*;
import java.lang.reflect.Array;
import java.nio.*;
import java.util.*;
import org.json.*;

/**
 * Declares the calls of LiteRT's Interpreter that the client makes.
 *
 * <p>It turns Java's values into bytes by the rules of LiteRT's TensorImpl.java and tensor_jni.cc, and runtime.py gives
 * those to the real LiteRT.
 */
public final class Interpreter implements AutoCloseable {
    private static Process python;
    private Integer model;
    private JSONObject outputs;

    public Interpreter(ByteBuffer content) {
        if (!content.isDirect() || content.order() != ByteOrder.nativeOrder()) {
            throw new IllegalArgumentException("The model must be in a direct buffer of the native order.");
        }
        model = (Integer) call(Map.of("load", base64(bytesOf(content)))).opt("model");
    }

    public void runSignature(Map<String, Object> inputs, Map<String, Object> outputs, String signatureKey) {
        if (model == null) throw new IllegalStateException("The Interpreter has already been closed.");
        if (!outputs.isEmpty()) throw new UnsupportedOperationException("This stand-in fills no output buffers.");
        Map<String, Object> tensors = new HashMap<>();
        inputs.forEach((name, value) -> tensors.put(name, tensorOf(value)));
        this.outputs = call(Map.of("model", model, "signature", signatureKey, "inputs", tensors));
    }

    public Tensor getOutputTensorFromSignature(String outputName, String signatureKey) {
        byte[] content = Base64.getDecoder().decode((String) outputs.opt(outputName));
        return () -> ByteBuffer.wrap(content).asReadOnlyBuffer().order(ByteOrder.nativeOrder());
    }

    @Override
    public void close() {
        model = null;
    }

    /** A buffer has neither a type nor a shape. An array has both, and here it holds one row. */
    private static Map<String, Object> tensorOf(Object value) {
        if (value instanceof ByteBuffer buffer) return Map.of("bytes", base64(bytesOf(buffer)));
        List<Integer> shape = new ArrayList<>(List.of(Array.getLength(value)));
        if (value instanceof Object[] rows && rows[0].getClass().isArray()) {
            value = rows[0];
            shape.add(Array.getLength(value));
        }
        ByteBuffer bytes = ByteBuffer.allocate(65_536).order(ByteOrder.nativeOrder());
        for (int index = 0; index < Array.getLength(value); index++) {
            switch (Array.get(value, index)) {
                case Float number -> bytes.putFloat(number);
                case Integer number -> bytes.putInt(number);
                case Long number -> bytes.putLong(number);
                case Byte number -> bytes.put(number);
                case String text -> bytes.put(modifiedUtf8(text)).put((byte) 0);
                default -> throw new IllegalArgumentException("LiteRT does not take a " + value.getClass());
            }
        }
        String type = value.getClass().getComponentType().getSimpleName();
        return Map.of("type", type, "shape", shape, "bytes", base64(Arrays.copyOf(bytes.array(), bytes.position())));
    }

    /** LiteRT copies all of a direct buffer of the native order, and any other from its position. */
    private static byte[] bytesOf(ByteBuffer buffer) {
        ByteBuffer source = buffer.duplicate();
        if (buffer.isDirect() && buffer.order() == ByteOrder.nativeOrder()) source.clear();
        return ByteBuffer.allocate(buffer.capacity()).put(source).array();
    }

    private static byte[] modifiedUtf8(String text) {
        ByteArrayOutputStream written = new ByteArrayOutputStream();
        try {
            new DataOutputStream(written).writeUTF(text);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        return Arrays.copyOfRange(written.toByteArray(), 2, written.size());  // The first two bytes are the length.
    }

    private static String base64(byte[] bytes) {
        return Base64.getEncoder().encodeToString(bytes);
    }

    private static synchronized JSONObject call(Map<String, Object> request) {
        try {
            if (python == null) {
                python = new ProcessBuilder(System.getProperty("python"), System.getProperty("runtime"))
                    .redirectError(ProcessBuilder.Redirect.INHERIT).start();
            }
            python.outputWriter().append(new JSONObject(request) + "\n").flush();
            JSONObject answer = new JSONObject(python.inputReader().readLine());
            if (answer.has("error")) throw new IllegalArgumentException(answer.getString("error"));
            return answer;
        } catch (IOException | JSONException failure) {
            throw new AssertionError(failure);
        }
    }
}
