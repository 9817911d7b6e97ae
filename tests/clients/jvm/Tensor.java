package org.tensorflow.lite;

import java.nio.ByteBuffer;

/** Declares the one method of LiteRT's Tensor that the client calls. */
public interface Tensor {
    ByteBuffer asReadOnlyBuffer();
}
